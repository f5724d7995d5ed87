# Everything that `make` needs to build, test and lint Cairn.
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
  - libtorch=2.14.1=cpu_mkl*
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
  - tomli-w=1.2.0
  # The CUDA runtime, which needs no GPU to link. CMake finds it by asking nvcc.
  - cuda-cudart-dev=13.0.96
  - cuda-crt-dev_linux-64=13.0.88
  - cuda-nvcc-tools=13.0.88
  # Tests and their oracles
  - gtest=1.18.0
  - git=2.56.0
  - pkg-config=0.29.2
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - transformers=5.9.0
  - safetensors=0.7.0
  - scikit-learn=1.9.1
  - scipy=1.18.1
  - python-xxhash=3.6.0
  - lightning=2.6.6
  - accelerate=1.13.0
  - pytest=9.1.1
  - minio-server=2025.01.20.14.49.07
  - boto3=1.43.107
  - compiler-rt=22.1.0
  - matplotlib-base=3.11.2
  # Lint
  - clang-tools=22.1.0
  - clang=22.1.0
  - ruff=0.16.9
  - mypy=1.20.0
  - pip=26.2.1
  - pip:
      # The Python module's binding. conda-forge lacks version 3, whose stable ABI reaches back before Python 3.12.
      - nanobind==3.1.0
      - nanobind-backend==1.0.0
      # Oracles too. conda-forge's builds of these ask for transformers 4 and for Python 3.12.
      - sentence-transformers==5.3.0
      - torchdata==0.11.0
      # Adapters that the tests fine-tune.
      - peft==0.22.0
      # The newest that accepts this safetensors, and what it imports.
      - diffusers==0.37.1
      - importlib_metadata==10.2.0
      - zipp==4.1.2
