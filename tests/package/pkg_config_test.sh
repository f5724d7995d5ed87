#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"
unpack cairn
export PKG_CONFIG_PATH=$package/lib/pkgconfig

"$CC" -shared "$package/share/cairn/template/template.c" -o libcairn_template.so \
  $(pkg-config --cflags --libs cairn-plugin-api)
expect_plugin "$folder" template

ln -s "$LIBTORCH" "$package/libtorch"
"$CXX" -std=c++20 "$tests/project/counter.cpp" -o counter $(pkg-config --cflags --libs cairn)
expect_resume ./counter
