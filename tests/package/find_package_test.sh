#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"
unpack cairn

"$CMAKE" -S "$tests/project" -B build -C "$BUILD_DIR/tests/package/like_this_build.cmake" "-Dcairn_ROOT=$package"
"$CMAKE" --build build
expect_resume build/counter

# They are compiled and run in the build tree, so here it is enough that they find the package.
"$CMAKE" -S "$package/share/doc/cairn/host/examples" -B examples -C "$BUILD_DIR/tests/package/like_this_build.cmake" \
  "-Dcairn_ROOT=$package"
