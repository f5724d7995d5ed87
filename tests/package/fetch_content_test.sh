#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"

# The sources as they are now, committed or not. Without tests/ and docs/, which a project must not need.
export GIT_CONFIG_GLOBAL=/dev/null
git init --quiet --bare --initial-branch=main cairn.git
in_sources=(git -C "$SOURCE_DIR" --git-dir="$folder/cairn.git" --work-tree=.)
"${in_sources[@]}" add CMakeLists.txt host packaging plugin_api plugins
"${in_sources[@]}" -c user.name=test -c user.email=test commit --quiet --message=Sources

# With no build type, nothing is optimized.
export CCACHE_BASEDIR=$folder
"$CMAKE" -S "$tests/project" -B build -C "$BUILD_DIR/tests/package/like_this_build.cmake" \
  -DCAIRN_WITH_S3=OFF "-DCAIRN_URL=file://$folder/cairn.git"
if [[ ${1:-} == --plan-only ]]; then
  # This fails if a target needs a file that the sources lack.
  "$CMAKE" --build build -- -n >plan.txt
  expect_text "counter" "$(cat plan.txt)"
  exit
fi
"$CMAKE" --build build --parallel "$(nproc)"
expect_resume build/counter
