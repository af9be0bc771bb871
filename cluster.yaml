# A Ray cluster on AWS for Harken: a CPU head, which reads and writes, and a GPU worker.
# From the root of a checkout:
#
#   ray up cluster.yaml
#   ray exec cluster.yaml 'RAY_ADDRESS=auto ~/harken/.venv/bin/harken score s3://... --store s3://...'
