# The front door. Each target sets up all that it needs; docs/building.md says how.

TOOLCHAIN ?= $(CURDIR)/.toolchain
CUDA_TOOLCHAIN ?= $(CURDIR)/.toolchain-cuda
KIT_TOOLCHAIN ?= $(CURDIR)/.toolchain-gpu-kit
WHEEL_TOOLCHAIN ?= $(CURDIR)/.toolchain-wheel
SERVERS ?= $(CURDIR)/.toolchain-servers
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
SANITIZERS ?= asan tsan
FUZZERS ?= safetensors index manifest containers text pickle torch_file
FUZZ_SECONDS ?= 600
OPERATOR_SEEDS ?= 2000
TORCH ?= 2.8.0 2.16.0
WHEEL_TESTS ?= $(addprefix tests/,wheel/installed wheel/from_source python/one_rank python/ranks python/processes \
  python/adapters)

export TOOLCHAIN
export PATH := $(TOOLCHAIN)/bin:$(PATH)
export PYTHONNOUSERSITE := 1
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros

SOURCE_DIRS := packaging plugin_api plugins host tests
C_FILES = $(shell find $(SOURCE_DIRS) -name '*.c' -o -name '*.cpp' -o -name '*.h' -o -name '*.hpp')

# The reasons would otherwise be a thousand lines further up.
REPEAT_FAILURES = { grep -aE -A2 '^(E  |FAILED)|: Failure$$' build/Testing/Temporary/LastTest.log | tail -40; false; }

.PHONY: build demo install package test test-hub test-faults test-bucket-faults test-servers test-operator \
  test-fetch-content test-large-files wheel test-wheel \
  build-cuda test-gpu gpu-kit test-cluster soak soak-hosts \
  build-sanitize build-sanitize-quick sanitize sanitize-quick fuzz \
  bench bench-scale bench-compression lint format toolchain configure clean

build: configure
	cmake --build build -j $(JOBS) --target $(or $(TARGET),cairn_cli)

demo: build
	configs/demo.sh

install: build
	cmake --install build --prefix "$(PREFIX)"

package: build
	cpack --config build/CPackConfig.cmake -B build

wheel:
	@packaging/bootstrap.sh "$(WHEEL_TOOLCHAIN)" packaging/environment-wheel.yml
	rm -rf build/wheel
	WHEEL_TOOLCHAIN="$(WHEEL_TOOLCHAIN)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  "$(WHEEL_TOOLCHAIN)/bin/python" -I packaging/wheel/cairn_build.py build/wheel

# Some of tests/python train with the C++ program.
test-wheel: toolchain wheel $(if $(filter tests/python%,$(WHEEL_TESTS)),build)
	WHEEL_TOOLCHAIN="$(WHEEL_TOOLCHAIN)" tests/wheel/run.sh "$(TORCH)" $(WHEEL_TESTS)

test: configure
	cmake --build build -j $(JOBS)
	ctest --test-dir build -j $(JOBS) --output-on-failure --no-tests=error --label-exclude 'hub|rebuild' || \
	  $(REPEAT_FAILURES)

test-fetch-content: configure
	ctest --test-dir build --output-on-failure --no-tests=error --label-regex rebuild

test-large-files: configure
	cmake --build build -j $(JOBS) --target cairn_cli print_logits
	CAIRN_LARGE_FILES=1 python -B -m pytest tests/interop/test_torch_files_large.py tests/interop/test_hub_bucket.py

test-hub: configure
	cmake --build build -j $(JOBS)
	ctest --test-dir build --verbose --no-tests=error --label-regex hub

test-faults: configure
	cmake --build build -j $(JOBS) --target cairn_faults_test
	CAIRN_SWEEP_STRIDE=1 build/tests/bin/cairn_faults_test --gtest_brief=1

test-bucket-faults: configure
	cmake --build build -j $(JOBS) --target cairn_cli plain_job
	CAIRN_SWEEP_STRIDE=1 python -B -m pytest --capture=no tests/bucket/test_faults.py

test-servers: configure
	@packaging/bootstrap.sh "$(SERVERS)" packaging/environment-servers.yml
	cmake --build build -j $(JOBS)
	PATH="$$PATH:$(SERVERS)/bin" CAIRN_TEST_S3_SERVER=seaweedfs python -B -m pytest tests/bucket

test-operator: configure
	cmake --build build -j $(JOBS) --target cairn_operator_test
	CAIRN_OPERATOR_SEEDS=$(OPERATOR_SEEDS) build/tests/bin/cairn_operator_test

# The override lets a machine with no driver, such as a login node, install and build.
build-cuda:
	@CONDA_OVERRIDE_CUDA=13.0 packaging/bootstrap.sh "$(CUDA_TOOLCHAIN)" packaging/environment-cuda.yml
	export TOOLCHAIN="$(CUDA_TOOLCHAIN)" PATH="$(CUDA_TOOLCHAIN)/bin:$$PATH" && \
	  { test -f build/cuda/build.ninja || cmake --preset cuda --log-level=ERROR; } && \
	  cmake --build build/cuda -j $(JOBS) --target $(or $(TARGET),cairn_cli)

test-gpu:
	@if nvidia-smi --list-gpus 2>/dev/null | grep '^GPU'; then \
	  $(MAKE) build-cuda TARGET="cairn_gpu_test cairn_copy_rate" && \
	  build/cuda/tests/bin/cairn_gpu_test && CAIRN_LOG=warning build/cuda/tests/bin/cairn_copy_rate; \
	else \
	  echo "SKIPPED: nvidia-smi lists no GPU, so no GPU check has run."; \
	fi

# The GPU checks as one folder, for a machine that has only pip's PyTorch: docs/gpu.md.
gpu-kit:
	@packaging/bootstrap.sh "$(KIT_TOOLCHAIN)" packaging/environment-gpu-kit.yml
	export TOOLCHAIN="$(KIT_TOOLCHAIN)" PATH="$(KIT_TOOLCHAIN)/bin:$$PATH" && \
	  { test build/gpu-kit-build/build.ninja -nt "$$TOOLCHAIN"/cairn-* || \
	    cmake --preset gpu-kit --fresh --log-level=ERROR -DCAIRN_WITH_S3=OFF; } && \
	  cmake --build build/gpu-kit-build -j $(JOBS) \
	    --target cairn_cli cairn_cuda_test cairn_gpu_test cairn_copy_rate cairn_bench_bridge cairn_python && \
	  packaging/gpu_kit/assemble.sh build/gpu-kit-build build/gpu-kit

# What takes too long for `make test`: docs/clusters.md.
CLUSTER_TESTS = CAIRN_SOAK=1 build/tests/bin/cluster_test

test-cluster: configure
	cmake --build build -j $(JOBS) --target cluster_test
	$(CLUSTER_TESTS) --gtest_filter='-*KillTest*:WipeTest*'

soak: configure
	cmake --build build -j $(JOBS) --target cluster_test
	$(CLUSTER_TESTS) --gtest_filter='*KillTest*'

soak-hosts: configure
	cmake --build build -j $(JOBS) --target cluster_test
	CAIRN_KILLS=$(or $(KILLS),200) $(CLUSTER_TESTS) --gtest_filter='WipeTest*'

build-sanitize build-sanitize-quick: toolchain
	for sanitizer in $(SANITIZERS); do \
	  cmake --preset $$sanitizer --log-level=ERROR >/dev/null && \
	  cmake --build --preset $$sanitizer$(@:build-sanitize%=%) -j $(JOBS) || exit; \
	done

sanitize sanitize-quick: %: build-%
	for sanitizer in $(SANITIZERS); do \
	  ctest --preset $$sanitizer$(@:sanitize%=%) -j $(JOBS) \
	    -E "$$(grep -v '^#' tests/not_sanitized.txt | paste -sd'|')" || exit; \
	done

fuzz: toolchain
	cmake --preset fuzz --log-level=ERROR >/dev/null
	cmake --build build/fuzz -j $(JOBS) --target $(FUZZERS:%=fuzz_%)
	for name in $(FUZZERS); do \
	  mkdir -p build/corpus/$$name && \
	  build/fuzz/tests/bin/fuzz_$$name build/corpus/$$name -max_total_time=$(FUZZ_SECONDS) \
	    -artifact_prefix=build/corpus/$$name- -print_final_stats=1 || exit; \
	done

bench: configure
	cmake --build build -j $(JOBS) --target cairn_bench_bridge cairn_python
	python -m venv --system-site-packages build/bench-peers
	build/bench-peers/bin/pip install --quiet --requirement tests/benchmarks/speed/requirements.txt
	PYTHONPATH=tests/bucket:build/python build/bench-peers/bin/python -B tests/benchmarks/speed/bench.py \
	  --bridge build/lib/libcairn_bench_bridge.so --out build/bench $(ARGS)

bench-scale: configure
	cmake --build build -j $(JOBS) --target cairn_benchmarks
	build/tests/bin/cairn_benchmarks

bench-compression: configure
	cmake --build build -j $(JOBS) --target cairn_bench_compression

lint: toolchain
	clang-format --dry-run --Werror $(C_FILES)
	ruff format --check
	ruff check
	mypy
	cmake --preset lint --log-level=ERROR >/dev/null
	run-clang-tidy -p build/lint -j $(JOBS) -quiet -hide-progress $(FILES)

format: toolchain
	clang-format -i $(C_FILES)
	ruff format

# The tools that these need come only from conda-forge.
test-bucket-faults test-servers test-wheel build-sanitize build-sanitize-quick fuzz bench lint format: \
  ENVIRONMENT = packaging/environment.yml

toolchain:
	@packaging/bootstrap.sh "$(TOOLCHAIN)" $(ENVIRONMENT)

configure: toolchain
	@test build/build.ninja -nt "$(TOOLCHAIN)"/cairn-* || \
	  cmake --preset $$(test -d "$(TOOLCHAIN)/conda-meta" && echo default || echo pypi) --fresh --log-level=ERROR

clean:
	rm -rf build
