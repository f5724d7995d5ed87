#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"
unpack cairn

mkdir -p old/share/cmake/Torch old/include/torch/csrc/api/include/torch
touch old/share/cmake/Torch/TorchConfig.cmake
echo 'set(PACKAGE_VERSION 2.7.1)' >old/share/cmake/Torch/TorchConfigVersion.cmake
printf '#define TORCH_VERSION_%s\n' "MAJOR 2" "MINOR 7" >old/include/torch/csrc/api/include/torch/version.h
like_this_build=(-C "$BUILD_DIR/tests/package/like_this_build.cmake")

# Cairn's own build.
configure() { "$CMAKE" -S "$SOURCE_DIR" -B source "${like_this_build[@]}" -DCAIRN_BUILD_TESTS=OFF "-DTorch_DIR=$1"; }
expect_failure "needs LibTorch 2.8 or later, but $folder/old has 2.7.1" configure "$folder/old/share/cmake/Torch"
configure "$LIBTORCH/share/cmake/Torch"

# A project that finds an installed Cairn with CMake.
use() { "$CMAKE" -S "$tests/project" -B user "${like_this_build[@]}" "-Dcairn_ROOT=$package" "-DTorch_DIR=$1"; }
expect_failure "$folder/old has 2.7.1" use "$folder/old/share/cmake/Torch"
use "$LIBTORCH/share/cmake/Torch"

# One that gives its compiler the folders, as pkg-config does.
preprocess() {
  "$CXX" -std=c++20 -E -o /dev/null "$@" "-I$package/include" -isystem "$LIBTORCH/include" \
    -isystem "$LIBTORCH/include/torch/csrc/api/include" -x c++ - <<<'#include <cairn/ranks.h>'
}
expect_failure "needs LibTorch 2.8 or later" preprocess -Iold/include
preprocess
