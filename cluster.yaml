# A Ray cluster on AWS: a CPU head, which reads and writes, and GPU workers, which encode.
# Put in your own subnet and security group, and then, from the root of a checkout:
#
#   ray up cluster.yaml
#   ray exec cluster.yaml 'RAY_ADDRESS=auto harken score s3://BUCKET/exports --store s3://BUCKET/store'

cluster_name: harken
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      InstanceType: m7i.2xlarge
      # Without a group of your own, Ray makes one that opens SSH to the world. Yours should admit
      # the cluster's nodes, and SSH from your network.
      SecurityGroupIds: &groups [sg-00000000000000000]
      SubnetIds: &subnets [subnet-00000000000000000]
  gpu:
    # A job chooses GPUs only if the cluster has one when it starts.
    min_workers: 1
    max_workers: 4
    resources: {}
    node_config:
      InstanceType: g6.xlarge
      SecurityGroupIds: *groups
      SubnetIds: *subnets

file_mounts:
  ~/harken: .
cluster_synced_files: []
rsync_exclude: [.git]
rsync_filter: [.gitignore]

setup_commands:
  - test -d ~/env || conda create --yes --channel conda-forge --prefix ~/env python=3.11
  - ~/env/bin/pip install --constraint ~/harken/constraints.txt ~/harken boto3
  - grep -q 'HOME/env/bin' ~/.bashrc || echo 'export PATH="$HOME/env/bin:$PATH"' >> ~/.bashrc
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_USAGE_STATS_REPORT_URL=disabled ray start --head --port=6379
    --disable-usage-stats --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
