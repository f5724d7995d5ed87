#!/usr/bin/env bash
. "$(dirname "$0")/private_mounts.sh"
. "$(dirname "$0")/fixture.sh"
unpack "moved here"

"$BUILD_DIR/bin/cairn" --version
hide_build_and_sources
expect_failure "No such file" "$BUILD_DIR/bin/cairn" --version
[[ ! -e $SOURCE_DIR/configs/demo.toml ]] || fail "the sources are within reach"

cairn() { env -i "$package/bin/cairn" "$@"; }
train() { cairn train configs/demo.toml --nproc 2 --set train.steps=4 --set optimizer.warmup_steps=1 "$@"; }

cp -r "$package/share/cairn/configs" .
train --set run.dir=stopped --stop-after 2
expect_success "at step 2" train --set run.dir=stopped
train --set run.dir=straight
cairn diff stopped/recovery/latest straight/recovery/latest

cairn unpack stopped/export/latest model
[[ -s model/model.safetensors && -s model/config.json ]] || fail "the export holds only: $(ls model)"
