# A Ray cluster on AWS: a CPU head, which reads and writes, and GPU workers, which encode.
# Put in your own image, subnet, security group and instance profiles. docs/cluster.md has the steps.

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
    # Jobs learn from the second how many GPUs they may ask for while no worker is up.
    resources: {CPU: 8, harken_max_gpus: 4}
    node_config:
      InstanceType: m7i.2xlarge
      # Ubuntu 22.04 or later, with conda and NVIDIA driver 580 or later. Ray's default is too old.
      ImageId: &image ami-00000000000000000
      # Without a group of your own, Ray makes one that opens SSH to the world. Yours should admit
      # the cluster's nodes, and SSH from your network.
      SecurityGroupIds: &groups [sg-00000000000000000]
      SubnetIds: &subnets [subnet-00000000000000000]
      # It may start and end instances, pass the workers' role, and use your bucket.
      IamInstanceProfile: {Name: harken-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 256, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g6.xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      SecurityGroupIds: *groups
      SubnetIds: *subnets
      # It needs the bucket only for a transformer's checkpoints.
      IamInstanceProfile: {Name: harken-worker}
      BlockDeviceMappings: *disk

# Only the package goes to the nodes: a checkout may also hold exports and stores.
file_mounts:
  ~/harken/pyproject.toml: pyproject.toml
  ~/harken/constraints.txt: constraints.txt
  ~/harken/harken: harken
  ~/harken/corpus: corpus
  ~/harken/featurize: featurize
  ~/harken/jobs: jobs
  ~/harken/models: models
cluster_synced_files: []

setup_commands:
  # Without --override-channels, conda also asks Anaconda's own, and stops at their terms of service.
  - >-
    test -d ~/env ||
    conda create --yes --override-channels --channel conda-forge --prefix ~/env python=3.11 pip
  - ~/env/bin/pip install --constraint ~/harken/constraints.txt ~/harken
  - >-
    conda install --yes --no-deps --override-channels --channel conda-forge --prefix ~/env
    spacy-model-en_core_web_sm=3.8.0
  - grep -q 'HOME/env/bin' ~/.bashrc || echo 'export PATH="$HOME/env/bin:$PATH"' >> ~/.bashrc
head_setup_commands:
  - ~/env/bin/pip install --constraint ~/harken/constraints.txt boto3==1.45.10

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; AWS_REGION=us-west-2 RAY_USAGE_STATS_REPORT_URL=disabled ray start --head
    --port=6379 --disable-usage-stats --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; AWS_REGION=us-west-2 ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
