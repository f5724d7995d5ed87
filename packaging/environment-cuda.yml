# What `make build-cuda` and `make test-gpu` need: environment.yml's libraries, with a LibTorch for NVIDIA GPUs.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gcc=15.3.0
  - gxx=15.3.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  # Libraries
  - libtorch=2.10.0=cuda130_mkl*
  - libboost-devel=1.91.0
  - tomlplusplus=3.3.0
  - zstd=1.5.7
  - xxhash=0.8.3
  - libzip=1.12.1
  - libdeflate=1.25
  - libhwy=1.4.0
  - cli11=2.7.2
  - fmt=12.1.0
  - spdlog=1.17.0
  - nlohmann_json=3.12.0
  - aws-c-s3=1.0.0
  # What LibTorch's CMake package and CUDA headers ask for
  - cuda-version=13.0
  - cuda-nvcc-impl=13.0.88
  - cuda-cudart-dev=13.0.96
  - cuda-driver-dev=13.0.96
  - cuda-nvrtc-dev=13.0.88
  - cuda-nvtx-dev=13.0.85
  - libcublas-dev=13.1.0.3
  - libcufft-dev=12.0.0.61
  - libcurand-dev=10.4.0.35
  - libcusolver-dev=12.0.4.66
  - libcusparse-dev=12.6.3.3
  # The NCCL that this LibTorch was built with, since its header decides the size of LibTorch's classes
  - nccl=2.29.3
  # Tests
  - gtest=1.18.0
  - python=3.13
