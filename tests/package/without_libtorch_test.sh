#!/usr/bin/env bash
. "$(dirname "$0")/private_mounts.sh"
. "$(dirname "$0")/fixture.sh"
unpack cairn
cp -r "$package/share/cairn/configs" .

cairn() { env -i "$package/bin/cairn" "$@"; }
cairn train configs/demo.toml --set train.steps=2 --set optimizer.warmup_steps=1

if [[ -n ${HAS_PRIVATE_MOUNTS:-} && $(realpath "$LIBTORCH") != /usr ]]; then
  hide "$LIBTORCH"
else
  # The package looks in this folder first, and the loader gives up on a file that is no library.
  mkdir -p "$package/libtorch/lib"
  touch "$package"/libtorch/lib/lib{c10,torch,torch_cpu}.so
fi
expect_failure "or the LibTorch that it needs" cairn train configs/demo.toml

tried=(train)
expect_command() {
  tried+=("$2")
  expect_success "$1" cairn "${@:2}"
}
expect_success "cairn " cairn --version
expect_command "[checkpoint.recovery]" init
expect_command "latest" ls runs/demo
expect_command "step 2" inspect runs/demo/recovery
expect_command ": OK" verify runs/demo/recovery
expect_command "wrote" convert runs/demo/recovery merged --plugin ddp_full
expect_command "identical" diff runs/demo/recovery merged
expect_command "wrote" unpack runs/demo/export model
expect_command "hf_export" plugins list
expect_command "conforms" plugins check "$package/lib/cairn/plugins/libcairn_ddp_full.so"

if [[ -f $BUILD_DIR/lib/cairn/plugins/libcairn_s3.so ]]; then
  expect_command "storage for s3:// URLs" plugins list
  # Nothing but that plugin needs the AWS libraries.
  readelf --dynamic "$package"/bin/cairn "$package"/lib/libcairn*.so | grep -F libaws && fail "the host needs those"
  rm "$package/lib/cairn/plugins/libcairn_s3.so"
fi
expect_failure "no storage plugin for s3://" cairn ls s3://bucket/run

listed=$(cairn --help | sed -n '/^subcommands:/I,$s/^  \([a-z]\+\) .*/\1/p' | sort | xargs)
[[ $listed == "$(printf '%s\n' "${tried[@]}" | sort -u | xargs)" ]] || fail "this test must try each of: $listed"
