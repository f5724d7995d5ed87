# What `make gpu-kit` needs: environment.yml's libraries, with the PyTorch from pip that the kit will run on.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build. The sysroot decides the oldest glibc that the kit starts on.
  - gcc=15.3.0
  - gxx=15.3.0
  - sysroot_linux-64=2.34
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - patchelf=0.19.2
  # Libraries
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
  # The CUDA runtime, in the version that this PyTorch brings. CMake finds it by asking nvcc.
  - cuda-cudart-dev=13.0.96
  - cuda-cudart-static=13.0.96
  - cuda-crt-dev_linux-64=13.0.88
  - cuda-nvcc-tools=13.0.88
  # Tests
  - gtest=1.18.0
  - python=3.12
  - pip
  - pip:
      - torch==2.11.0
      # The Python package: what builds it, and what it needs. The kit carries the last two.
      - nanobind==3.1.0
      - numpy==2.3.5
      - nanobind-backend==1.0.0
      - tomli-w==1.2.0
