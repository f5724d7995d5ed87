#!/usr/bin/env bash
# Prints each rank's peak resident memory under each strategy, for one Llama of 101M parameters.
# Usage: peak_memory.sh [RANKS [--set KEY=VALUE]...]. It takes minutes, so it is no part of `make test`.
set -euo pipefail
cd "$(dirname "$0")/../.."

ranks=${1:-4}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

cat >"$folder/run.toml" <<TOML
model = { architecture = "llama", layers = 8, hidden_size = 1024, heads = 16 }
data = { path = "configs/corpus.txt", sequence_length = 32, batch_size = $ranks }
train = { steps = 3 }
TOML

for strategy in ddp zero1 zero2 zero3; do
  build/bin/cairn train "$folder/run.toml" --nproc "$ranks" --set run.dir="$folder/run" \
    --set train.strategy=$strategy "${@:2}" 2>"$folder/log" || { cat "$folder/log" >&2; exit 1; }
  printf '%-6s %s\n' $strategy "$(sed -n 's/.*peak memory by rank: //p' "$folder/log")"
  rm -rf "$folder/run"
done
