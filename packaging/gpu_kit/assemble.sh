#!/usr/bin/env bash
# assemble.sh BUILD KIT makes the GPU kit out of a build of the gpu-kit preset. TOOLCHAIN is that build's.
set -euo pipefail

build=$1
kit=$2
source=$(dirname "$0")/../..

rm -rf "$kit"
mkdir -p "$kit"/{bin,lib/cairn/plugins,python,tests/bin}
cp "$build/bin/cairn" "$kit/bin"
cp "$build"/tests/bin/cairn_{copy_rate,cuda_test,gpu_test} "$kit/tests/bin"
cp "$build"/lib/cairn/plugins/*.so "$kit/lib/cairn/plugins"
cp "$build"/lib/libcairn{-trainer,_bench_bridge}.so "$kit/lib"
cp --recursive --dereference "$build/python/cairn" "$kit/python"
binaries() { find "$kit/bin" "$kit/lib" "$kit/tests" "$kit"/python/cairn/*.so -type f; }

# Every library that they load goes in too, as a plain file, except those that come with PyTorch or with any Linux.
toolchain=$(realpath "$TOOLCHAIN")
for binary in "$build"/{bin/cairn,tests/bin/cairn_gpu_test} "$build"/{lib,lib/cairn/plugins,python/cairn}/*.so; do
  ldd "$binary"
done | sed -n 's/^\t\(.*\) => \(.*\) (0x.*/\1 \2/p' | sort -u | while read -r name path; do
  case $(realpath "$path") in
    */site-packages/* | */libcudart.so*) ;;
    "$toolchain"/* | "$(realpath "$build")"/*) cp "$path" "$kit/lib/$name" ;;
  esac
done

# The kit's command says where the libraries are. This machine's folders must not come before those.
binaries | while read -r binary; do
  strip --strip-unneeded "$binary"
  patchelf --remove-rpath "$binary"
done

cp "$source/tests/cuda/kit/run" "$kit"
cp "$source"/tests/cuda/kit/{checks,machine,main,python_checks,python_job,runner,tables,training_cost}.py "$kit/python"
cp "$source"/tests/benchmarks/speed/{background,bridge,states}.py "$kit/python"
# The Python package needs these two, and a machine with no network cannot install them.
cp --recursive "$toolchain"/lib/python3.12/site-packages/{nanobind_backend,tomli_w}{,-*.dist-info} "$kit/python"
find "$kit/python" -name __pycache__ -prune -exec rm -r {} +
glibc=$(binaries | xargs -d '\n' readelf --version-info | grep -o 'GLIBC_[0-9.]\+' | sort -V | tail -n 1)
cat >"$kit/python/needs.json" <<END
{
  "cairn": "$("$build/bin/cairn" --version | grep -o '[0-9][0-9.]*' | head -n 1)",
  "torch": "$(python -c 'import runpy, sys; print(runpy.run_path(sys.argv[1])["__version__"])' \
    "$toolchain"/lib/python3.12/site-packages/torch/version.py)",
  "glibc": "${glibc#GLIBC_}",
  "processor": "$(uname -m)"
}
END

megabytes=$(du --summarize --apparent-size --block-size=MB "$kit" | grep -o '^[0-9]*')
if ((megabytes >= 50)); then
  echo "The kit has $megabytes MB, but is meant to stay under 50." >&2
  exit 1
fi
echo "The kit is $kit ($megabytes MB). Copy it to a machine with a GPU, and run $(basename "$kit")/run there."
