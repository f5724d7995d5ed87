# Each test reads this first. It leaves the test in an empty folder, and CMakeLists.txt sets the variables.
set -euo pipefail

tests=$SOURCE_DIR/tests/package
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# unpack FOLDER unpacks the archive as FOLDER, and sets `package` to that.
unpack() {
  package=$folder/$1
  mkdir "$package"
  tar -xzf "$ARCHIVE" -C "$package" --strip-components=1
}

# expect_text TEXT OUTPUT does not mind where OUTPUT's lines are wrapped.
expect_text() {
  [[ $(tr -s ' \n' ' ' <<<"$2") == *"$1"* ]] || fail "there is no '$1' in: $2"
}

# expect_success TEXT COMMAND... and expect_failure TEXT COMMAND... run a command that must print TEXT.
expect_success() {
  local output
  output=$("${@:2}" 2>&1) || fail "${*:2} failed: $output"
  expect_text "$1" "$output"
}

expect_failure() {
  local output
  output=$("${@:2}" 2>&1) && fail "${*:2} succeeded: $output"
  expect_text "$1" "$output"
}

# expect_resume PROGRAM runs a build of project/counter.cpp twice, with no environment.
expect_resume() {
  cp "$tests/project/counter.toml" .
  expect_success "from step 0 to a count of 3" env -i "$1" 3
  expect_success "from step 3 to a count of 5" env -i "$1" 5
}

# expect_plugin FOLDER NAME checks what a plugin links, and that the package's program loads it.
expect_plugin() {
  "$CMAKE" "-DLIBRARY=$1/libcairn_$2.so" -DNM=nm -DREADELF=readelf -P "$SOURCE_DIR/tests/plugin_api/check_linkage.cmake"
  expect_success "$1/libcairn_$2.so" env -i "CAIRN_PLUGIN_PATH=$1" "$package/bin/cairn" plugins list
}
