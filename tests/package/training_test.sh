#!/usr/bin/env bash
. "$(dirname "$0")/private_mounts.sh"
. "$(dirname "$0")/fixture.sh"
unpack "moved here"

cairn() { env -i "$package/bin/cairn" "$@"; }

used=$(ldd "$package/bin/cairn" "$package/lib/libcairn-trainer.so" && cairn plugins list)
expect_text "$package/lib/cairn/plugins/libcairn_ddp_full.so" "$used"
[[ $used != *"$BUILD_DIR/"* ]] || fail "the package uses its build: $used"
if [[ -n ${HAS_PRIVATE_MOUNTS:-} ]]; then
  "$BUILD_DIR/bin/cairn" --version
  hide_build_and_sources
  expect_failure "No such file" "$BUILD_DIR/bin/cairn" --version
  [[ ! -e $SOURCE_DIR/configs/demo.toml ]] || fail "the sources are within reach"
fi

train() { cairn train configs/demo.toml --nproc 2 --set train.steps=4 --set optimizer.warmup_steps=1 "$@"; }

cp -r "$package/share/cairn/configs" .
train --set run.dir=stopped --stop-after 2
expect_success "at step 2" train --set run.dir=stopped
train --set run.dir=straight
cairn diff stopped/recovery/latest straight/recovery/latest

cairn unpack stopped/export/latest model
[[ -s model/model.safetensors && -s model/config.json ]] || fail "the export holds only: $(ls model)"
