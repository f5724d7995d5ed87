#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"

# The program has the same sources with and without LibTorch, so this does not compile them a second time.
"$CMAKE" -S "$SOURCE_DIR" -B build -C "$BUILD_DIR/tests/package/like_this_build.cmake" --graphviz=build/targets.dot \
  -DCAIRN_WITH_TORCH=OFF -DCAIRN_BUILD_TESTS=OFF
expect_success "cairn_core" cat build/targets.dot.cairn_cli
# The plugin for PyTorch's files needs no LibTorch.
! grep -i 'label = ".*torch' build/targets.dot | grep -vE 'cairn_torch_(files|reader)"' ||
  fail "a build without LibTorch has those targets"
