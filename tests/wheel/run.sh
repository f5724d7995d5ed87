#!/usr/bin/env bash
# run.sh "TORCH..." FOLDER... installs the wheel beside each version of PyTorch, and runs each folder of tests there.
# `make test-wheel` calls it, and docs/building.md lists its settings.
set -euo pipefail

read -ra versions <<<"$1"
shift
cd "$(dirname "$0")/../.."
wheel=$(echo "$PWD"/build/wheel/cairn_checkpoint-*.whl)
oldest=$(sed -n 's/.*"torch>=\([0-9.]*\)".*/\1/p' pyproject.toml)
export CAIRN_BUILD_DIR=$PWD/build
unset PYTHONPATH

if [ -z "${VENVS:-}" ]; then
  temporary=$(mktemp -d)
  trap 'rm -rf "$temporary"' EXIT
  VENVS=$temporary/torch
fi

install() {
  local version=$1 venv=$2
  if [ "$version" = conda ]; then
    "$TOOLCHAIN/bin/python" -m venv --system-site-packages "$venv"
    "$venv/bin/pip" install --quiet --no-index "$wheel"
  else
    # The oldest PyTorch is tried on the oldest Python.
    local python=$TOOLCHAIN/bin/python
    [[ $version != "$oldest".* ]] || python=$WHEEL_TOOLCHAIN/bin/python
    "$python" -m venv "$venv"
    "$venv/bin/pip" install --quiet "${wheel}[lightning,transformers]" "torch==$version" -r tests/wheel/requirements.txt
  fi
  # A venv that was kept may hold an earlier wheel of the same version.
  "$venv/bin/pip" install --quiet --no-deps --force-reinstall "$wheel"
}

failed=()
for version in "${versions[@]}"; do
  venv=$VENVS-$version
  echo "Installing the wheel beside PyTorch $version in $venv"
  install "$version" "$venv"
  for folder in "$@"; do
    # A build from source is slow, and is the same beside every PyTorch.
    [[ $folder != tests/wheel/from_source* || $version == "${versions[0]}" ]] || continue
    PATH=$venv/bin:$PATH "$venv/bin/python" -B -m pytest "$folder" -m "not hub" || failed+=("$folder with $version")
  done
done
[ ${#failed[@]} -eq 0 ] || { printf 'FAILED: %s\n' "${failed[@]}" >&2 && false; }
