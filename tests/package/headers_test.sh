#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"
unpack cairn
cd cairn/include

# Compiling cannot show this, since a private library's headers may lie beside LibTorch's.
grep -rE '^\s*#\s*include' cairn | grep -vE '["<](cairn|ATen|c10|torch)/|<([a-z_]+|std[a-z]+\.h)>' &&
  fail "those are neither Cairn's, LibTorch's nor the standard library's"

for header in cairn/*.h cairn/*.hpp cairn/*/*.hpp; do
  echo "$header"
  "$CXX" -std=c++20 -fsyntax-only -Wall -Werror -I . -isystem "$LIBTORCH/include" \
    -isystem "$LIBTORCH/include/torch/csrc/api/include" -x c++ - <<<"#include <$header>"
done
