#!/bin/sh
# bootstrap.sh FOLDER [ENVIRONMENT_FILE] creates a pinned conda-forge environment, unless it is there already.
set -eu

prefix=$1
spec=${2:-$(dirname "$0")/environment.yml}
# Copied last, so that an interrupted install is never taken for a finished one.
installed=$prefix/cairn-environment.yml

cmp -s "$spec" "$installed" && exit 0

for tool in "${MAMBA_EXE:-}" micromamba mamba "${CONDA_EXE:-}" conda ""; do
  [ -n "$tool" ] && command -v "$tool" >/dev/null && break
done
if [ -z "$tool" ]; then
  echo "Cairn sets itself up with micromamba, mamba or conda, and found none of them." >&2
  echo "Install one, or build with plain CMake as docs/building.md describes." >&2
  exit 1
fi

if [ -d "$prefix/conda-meta" ]; then
  rm -rf "$prefix"
elif [ -n "$(ls -A "$prefix" 2>/dev/null)" ]; then
  echo "$prefix holds files but no conda environment. Move it, or set TOOLCHAIN to another folder." >&2
  exit 1
fi

echo "Installing the packages of $spec into $prefix with $tool"
CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env create --quiet --prefix "$prefix" --file "$spec"
cp "$spec" "$installed"
