# From the repository's root: rattler-build build --recipe packaging/conda --output-dir build/conda
context:
  version: 1.6.0
  libtorch: 2.14.1

package:
  name: cairn
  version: ${{ version }}

source:
  path: ../..

build:
  script:
    # LibTorch lies in the same prefix.
    - >-
      cmake -S . -B build -G Ninja $CMAKE_ARGS -DCAIRN_BUILD_TESTS=OFF -DCAIRN_INSTALL_LIBTORCH=.
      -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
    - cmake --build build --parallel $CPU_COUNT
    - cmake --install build
    - cmake --install build --component licenses

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.25
    - ninja
  host:
    - libtorch ==${{ libtorch }} cpu_*
    - aws-c-auth
    - aws-c-cal
    - aws-c-common
    - aws-c-http
    - aws-c-io
    - aws-c-s3
    - aws-c-sdkutils
    - cli11
    - fmt
    - libboost-devel
    - libdeflate
    - libhwy
    - libzip
    - nlohmann_json
    - spdlog
    - tomlplusplus
    - xxhash
    - zstd
  run:
    # LibTorch keeps no ABI from one version to the next.
    - libtorch ==${{ libtorch }} cpu_*
  run_exports:
    - ${{ pin_subpackage('cairn', upper_bound='x.x') }}
  ignore_run_exports:
    # Only their headers are used.
    from_package: [libboost-devel, tomlplusplus]

tests:
  - script:
      - cairn --version | grep -F ${{ version }}
      - grep -r "Boost Software License" "$PREFIX/share/doc/cairn/licenses"
      - cairn plugins list | grep -F "s3:// URLs"
      - cairn plugins list | grep -F torch_files
      - cp -r "$PREFIX/share/cairn/configs" .
      - cairn train configs/demo.toml --nproc 2 --stop-after 2
      - cairn verify runs/demo/recovery/latest

about:
  summary: Checkpointing for LibTorch training
