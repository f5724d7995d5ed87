#!/bin/sh
# bootstrap.sh FOLDER [ENVIRONMENT_FILE] installs a pinned toolchain in FOLDER, unless it is there already.
# It comes from conda-forge. Without a conda tool it comes from apt and PyPI, unless an environment file is named.
set -eu

prefix=$1
environment=${2:-}
here=$(dirname "$0")
conda_spec=${environment:-$here/environment.yml}
# Each is written last, so that an interrupted install is never taken for a finished one.
conda_record=$prefix/cairn-environment.yml
pypi_record=$prefix/cairn-packages.txt
# Marks an interrupted install as this script's own. It lies beside the folder, which conda must find absent.
unfinished=${prefix%/}.unfinished

pypi_spec() { cat "$here/debian-packages.txt" "$here/requirements.txt"; }

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

refuse_anothers_folder() {
  [ -f "$conda_record" ] || [ -f "$pypi_record" ] || [ -f "$unfinished" ] || [ -z "$(ls -A "$prefix" 2>/dev/null)" ] ||
    fail "$prefix holds files that Cairn did not install. Set TOOLCHAIN to a new folder." \
      "To build with an environment of your own, use plain CMake as docs/building.md describes."
}

remove_old_toolchain() {
  mkdir -p "$(dirname "$prefix")"
  : >"$unfinished"
  rm -rf "$prefix"
}

from_conda() {
  remove_old_toolchain
  echo "Installing the packages of $conda_spec into $prefix with $tool"
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env create --quiet --prefix "$prefix" --file "$conda_spec"
  cp "$conda_spec" "$conda_record"
}

listed_in() { sed 's/#.*//' "$here/$1" | xargs; }

from_apt() {
  as_root=
  if [ "$(id -u)" -ne 0 ]; then
    command -v sudo >/dev/null || fail "That needs root, and there is no sudo. Have them installed, and run make again."
    as_root=sudo
  fi
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" ||
    fail "apt could not install them. Debian has them from version 12, and Ubuntu from 24.04." \
      "On an older system, install micromamba."
}

from_apt_and_pypi() {
  command -v apt-get >/dev/null ||
    fail "Cairn sets itself up with micromamba, mamba or conda, or else with apt, and found none of them." \
      "Install micromamba, or build with plain CMake as docs/building.md describes."
  missing=
  for package in $(listed_in debian-packages.txt); do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing="$missing $package"
  done

  echo "There is no micromamba, mamba or conda, so this will install:"
  [ -z "$missing" ] || echo "  with apt, as root, for the whole system:$missing"
  echo "  with pip, into $prefix (a download of 3 GB, and 6 GB on disk): $(listed_in requirements.txt)"

  # shellcheck disable=SC2086 # one word for each package
  [ -z "$missing" ] || from_apt $missing
  remove_old_toolchain
  /usr/bin/python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet --requirement "$here/requirements.txt"
  ln -sr "$prefix"/lib/python3*/site-packages/torch "$prefix/libtorch"
  pypi_spec >"$pypi_record"
}

cmp -s "$conda_spec" "$conda_record" && exit 0
[ -z "$environment" ] && pypi_spec | cmp -s - "$pypi_record" && exit 0
refuse_anothers_folder

for tool in "${MAMBA_EXE:-}" micromamba mamba "${CONDA_EXE:-}" conda ""; do
  [ -n "$tool" ] && command -v "$tool" >/dev/null && break
done
if [ -n "$tool" ]; then
  from_conda
elif [ -n "$environment" ] || [ -d "$prefix/conda-meta" ]; then
  fail "Installing $conda_spec into $prefix needs micromamba, mamba or conda, and none of them is in PATH."
else
  from_apt_and_pypi
fi
rm "$unfinished"
