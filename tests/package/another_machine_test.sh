#!/usr/bin/env bash
. "$(dirname "$0")/private_mounts.sh"
. "$(dirname "$0")/fixture.sh"
[[ -n ${HAS_PRIVATE_MOUNTS:-} ]] || exit 77
unpack cairn
cp -r "$package/share/cairn/configs" .
train=(env -i cairn/bin/cairn train configs/demo.toml --stop-after 1)

# PyPI's LibTorch needs the packages beside it.
libtorch=$(realpath "$LIBTORCH")
[[ -f $libtorch/__init__.py ]] && moved=$(dirname "$libtorch") || moved=$libtorch
if [[ $moved == /usr ]]; then
  echo "SKIPPED: LibTorch is part of the system, and cannot be moved."
  exit 77
fi
hide_build_and_sources
# Not in the test's own folder, whose removal would then delete LibTorch.
elsewhere=$BUILD_DIR/elsewhere
mkdir "$elsewhere"
mount --bind "$moved" "$elsewhere"
hide "$moved"

# The machine may happen to have a library that the package lacks.
needed=$(ldd cairn/bin/cairn cairn/lib/cairn/plugins/*.so)
expect_text "/bundled/libzstd" "$needed"
grep '=>' <<<"$needed" | grep -vE "=> $folder/cairn/|^\s*lib(c|dl|m|pthread|rt|gcc_s|stdc\+\+)\.so\S* => /" &&
  fail "the package lacks those"

for plugin in hf_export torch_files; do expect_success $plugin env -i cairn/bin/cairn plugins list; done
expect_failure "LibTorch" "${train[@]}"
ln -s "$elsewhere${libtorch#"$moved"}" cairn/libtorch
"${train[@]}"
env -i cairn/bin/cairn verify runs/demo/recovery/latest
