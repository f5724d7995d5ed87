#!/usr/bin/env bash
# Trains on two ranks, kills the job, resumes it, and shows that it ends exactly where an uninterrupted
# run does. Usage: demo.sh [CAIRN [FOLDER]]. It replaces FOLDER's killed, uninterrupted and model.
set -euo pipefail

configs=$(dirname "$0")
# Where the program is in a checkout, and in an installed tree.
PATH=$configs/../build/bin:$configs/../../../bin:$PATH
cairn=${1:-cairn}
folder=${2:-runs/exact-resume}
killed=$folder/killed
uninterrupted=$folder/uninterrupted
train=("$cairn" train "$configs/demo.toml" --nproc 2 --set data.path="$configs/corpus.txt")

heading() { printf '\n== %s\n' "$*"; }

rm -rf "$killed" "$uninterrupted" "$folder/model"

heading "Train on 2 ranks, and SIGKILL the job near step 70"
"${train[@]}" --set run.dir="$killed" &
job=$!
trap 'kill -KILL $job 2>/dev/null || true' EXIT
until grep -qs '"step":70,' "$killed/metrics.jsonl"; do
  kill -0 $job 2>/dev/null || { echo "The job ended before step 70." >&2; exit 1; }
  sleep 0.02
done
kill -KILL $job
wait $job 2>/dev/null || true
trap - EXIT
echo
echo "Killed after step $(wc -l <"$killed/metrics.jsonl"). This is what it left:"
"$cairn" ls "$killed"

heading "Run the same command again"
"${train[@]}" --set run.dir="$killed"

heading "For comparison, train without interruption"
CAIRN_LOG=warning "${train[@]}" --set run.dir="$uninterrupted"

heading "Compare the two runs"
# Only the timings of the saves may differ.
steps_of() { sed 's/,"saves":.*/}/' "$1/metrics.jsonl"; }
cmp <(steps_of "$killed") <(steps_of "$uninterrupted")
echo "All $(wc -l <"$killed/metrics.jsonl") losses are the same to the last bit."
"$cairn" diff "$killed/recovery/latest" "$uninterrupted/recovery/latest"

heading "Unpack the export, for transformers to load"
"$cairn" unpack "$killed/export/latest" "$folder/model"
ls "$folder/model"
