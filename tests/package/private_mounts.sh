# A test reads this before fixture.sh. It starts the test again with mounts of its own, so that it can hide folders.
if [[ -z ${HAS_PRIVATE_MOUNTS:-} ]]; then
  if ! unshare --map-root-user --mount mount -t tmpfs tmpfs "$BUILD_DIR"; then
    echo "SKIPPED: this system lets no user mount a tmpfs in a private namespace."
    exit 77
  fi
  HAS_PRIVATE_MOUNTS=1 PATH=/usr/bin:/bin exec unshare --map-root-user --mount "$0"
fi

hide() { mount -t tmpfs tmpfs "$1"; }

# The toolchain may lie among the sources, and stays.
hide_build_and_sources() {
  local each
  hide "$BUILD_DIR"
  for each in "$SOURCE_DIR"/*/; do
    [[ $LIBTORCH/ == "$each"* ]] || hide "$each"
  done
}
