# A test reads this before fixture.sh. Where the system allows, it starts the test again with mounts of its own, so that
# it can hide folders, and sets HAS_PRIVATE_MOUNTS.
if [[ -z ${HAS_PRIVATE_MOUNTS:-} ]]; then
  # Root needs no user namespace, and some systems give none.
  for options in --mount "--mount --map-root-user"; do
    # shellcheck disable=SC2086 # one word for each option
    unshare $options mount -t tmpfs tmpfs "$BUILD_DIR" 2>/dev/null &&
      HAS_PRIVATE_MOUNTS=1 PATH=/usr/bin:/bin exec unshare $options "$0"
  done
  echo "This system lets no user mount a tmpfs in a private namespace, so nothing can be hidden."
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
