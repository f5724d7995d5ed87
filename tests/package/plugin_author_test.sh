#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"
unpack cairn

# CMake would find the LibTorch that it is installed with.
configure() { "$CMAKE" -S "$1" -B "$2" "-DCMAKE_PREFIX_PATH=$package" "-DCMAKE_IGNORE_PREFIX_PATH=$LIBTORCH" "${@:3}"; }

configure "$package/share/cairn/template" template
"$CMAKE" --build template
expect_plugin "$folder/template" template
expect_plugin "$folder/template" dir
mkdir objects
expect_success conforms env -i CAIRN_DIR_ROOT=. "$package/bin/cairn" plugins check template/libcairn_dir.so \
  --url dir://objects/scratch

configure "$BUILD_DIR/tests/package/guide" guide
"$CMAKE" --build guide
expect_plugin "$folder/guide" packed

# Only asking for the library is an error.
remedy="none was found. Add its folder to CMAKE_PREFIX_PATH."
expect_failure "$remedy but the target was not found" configure "$tests/project" project
expect_failure "$remedy" configure "$tests/project" project "-DCAIRN_COMPONENTS=library"

mkdir -p "$package/libtorch/share/cmake/Torch"
touch "$package/libtorch/share/cmake/Torch/TorchConfig.cmake"
echo 'set(PACKAGE_VERSION 1.13.0)' >"$package/libtorch/share/cmake/Torch/TorchConfigVersion.cmake"
expect_failure "but $package/libtorch has 1.13.0" configure "$tests/project" project
