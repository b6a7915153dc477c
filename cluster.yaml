# An autoscaling Ray cluster on AWS. Deploy cluster-setup.yaml, fill in the two SET-THIS, and run `ray up cluster.yaml`
# in this folder. docs/clusters.md has the commands, and the lines that make this a list of your own machines.
cluster_name: rlsweep
auth_mode: token
max_workers: 8
upscaling_speed: 8.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: true  # `ray down` only stops the head, and `ray up` brings it back with its results

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:  # on demand, since it holds the results
    resources: {CPU: 2}  # of 4: the others are for the driver and Ray
    node_config:
      InstanceType: m7i.xlarge
      # Ray's default image is too old for current wheels. This prints the id of Ubuntu 24.04:
      #   aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text \
      #     --name /aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
      ImageId: &image ami-SET-THIS
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 100, VolumeType: gp3, DeleteOnTermination: false}}
      # Both come from cluster-setup.yaml. Without them Ray opens SSH to the world, and grants all of EC2 and S3.
      SecurityGroupIds: &firewall [sg-SET-THIS]
      IamInstanceProfile: {Name: rlsweep-head}
  spot:
    min_workers: 0
    resources: {CPU: 16}
    node_config:
      InstanceType: c7a.4xlarge
      ImageId: *image
      SecurityGroupIds: *firewall
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 30, VolumeType: gp3}}

# Named one by one: Ray reads every file under a mount, and nothing else in this folder should leave it.
# Ray's warning that some are files concerns Docker only.
file_mounts:
  ~/rlsweep/analysis: analysis
  ~/rlsweep/rlcore: rlcore
  ~/rlsweep/sweeps: sweeps
  ~/rlsweep/constraints.txt: constraints.txt
  ~/rlsweep/pyproject.toml: pyproject.toml
  ~/rlsweep/README.md: README.md
rsync_exclude: ["**/__pycache__"]

# Every node gets this Python, and the Ray and other libraries of constraints.txt. Add your trainer's libraries here.
setup_commands:
  - test -x ~/.local/bin/uv || curl -LsSf https://astral.sh/uv/install.sh | sh
  - ~/.local/bin/uv venv --allow-existing --python 3.11.7 ~/rlsweep/venv
  - >-
    ~/.local/bin/uv pip install --python ~/rlsweep/venv --compile-bytecode --constraint ~/rlsweep/constraints.txt
    --reinstall-package rlsweep ~/rlsweep boto3
  - grep -q rlsweep/venv ~/.bashrc || echo 'export PATH=~/rlsweep/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

# The first autoscaler grows as far as it may towards a larger request, and also works on a list of machines.
# The head hands its system config to all nodes and drivers. With Ray's defaults, a silent node holds its tasks for minutes.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --disable-usage-stats
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
    --system-config='{"grpc_client_keepalive_time_ms": 10000, "grpc_client_keepalive_timeout_ms": 5000,
    "health_check_period_ms": 1000, "health_check_timeout_ms": 3000}'
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
