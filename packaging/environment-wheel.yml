# What `make wheel` needs: environment.yml's libraries, and no LibTorch.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build. CUDA 12 allows no later GCC. The sysroot decides the oldest glibc that the wheel loads on.
  - gcc=14.4.0
  - gxx=14.4.0
  - sysroot_linux-64=2.28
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
  - aws-c-s3=1.0.0
  # The runtime of CUDA 12, which works with the drivers of both 12 and 13. CMake finds it by asking nvcc.
  - cuda-cudart-dev=12.9.79
  - cuda-crt-dev_linux-64=12.9.86
  - cuda-nvcc-tools=12.9.86
  # The oldest Python that the wheel serves. `make test-wheel` runs on it too.
  - python=3.10
  - pip=26.2.1
  - pip:
      - auditwheel==6.8.2
      - nanobind==3.1.0
      - scikit-build-core==1.2.1
