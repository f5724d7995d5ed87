#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"
unpack cairn
cd cairn/share/doc/cairn/licenses

# expect_license PACKAGE TEXT looks for TEXT in the folder that matches PACKAGE. Conda and Debian name theirs differently.
expect_license() {
  # shellcheck disable=SC2086 # PACKAGE is a pattern
  grep -rqiE "$2" $1/ || fail "no licence in $1 has '$2'. There are: $(ls | xargs)"
}

expect_license "*boost*" "Boost Software License"
expect_license "*hwy*" "TERMS AND CONDITIONS FOR USE"
for library in fmt nlohmann spdlog tomlplusplus; do expect_license "*$library*" "Permission is hereby granted"; done
for library in cli11 torch xxhash zstd; do expect_license "*$library*" "Redistribution and use in source"; done

for file in "$package"/lib/cairn/bundled/*; do
  library=$(basename "${file%%.so*}")
  case $library in
    libgcc_s | libstdc++)
      expect_license "${library:0:6}*" "GCC RUNTIME LIBRARY EXCEPTION"
      expect_license "${library:0:6}*" "Version 3, 29 June 2007"
      ;;
    libcrypto) expect_license "*ssl*" "Apache License" ;;
    libbz2) expect_license "*bz*2*" "Julian R Seward" ;;
    libz) expect_license "*zlib*" "Jean-loup Gailly" ;;
    libaws-* | libs2n) expect_license "${library#lib}" "Apache License" ;;
    *) expect_license "*${library#lib}*" "copyright" ;;
  esac
done
