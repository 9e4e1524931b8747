# A Ray cluster on AWS for gopray. docs/cluster.md says how to fill in the values marked CHANGE.
cluster_name: gopray
auth_mode: token
max_workers: 12
upscaling_speed: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  availability_zone: us-east-1a,us-east-1b,us-east-1c
  # A stopped worker's disk would still be paid for.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py314
  container_name: gopray

head_node_type: head
available_node_types:
  head:
    # It runs the driver, and no worker.
    resources: {CPU: 0}
    node_config:
      <<: &machine
        ImageId: ami-CHANGE
        # The group that Ray would make opens SSH to everyone.
        SecurityGroupIds: [sg-CHANGE]
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
        # Two hops let the container reach its instance's credentials.
        MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: 2}
      InstanceType: m7i.2xlarge
      IamInstanceProfile: {Name: gopray-head}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    node_config:
      <<: *machine
      InstanceType: g6.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: gopray-worker}
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 32}
    node_config:
      <<: *machine
      InstanceType: m7a.8xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: gopray-worker}

# `make dist` fills this folder with gopray's wheel, and the version of everything that it needs.
file_mounts:
  /tmp/gopray: dist

setup_commands:
  - pip install --quiet --constraint /tmp/gopray/versions.txt "$(ls /tmp/gopray/*.whl)[cluster]"
  - pip install --quiet --force-reinstall --no-deps /tmp/gopray/*.whl
head_setup_commands: []
worker_setup_commands: []

# At Ray's default niceness of 15, anything else that runs would starve the workers.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_worker_niceness=0 ray start --head --port=6379
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1
    --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_worker_niceness=0 ray start --address=$RAY_HEAD_IP:6379
