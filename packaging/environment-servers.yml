# The other S3 servers that `make test-servers` tries.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - seaweedfs=4.18
  - rclone=1.73.3
