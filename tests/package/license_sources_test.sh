#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"

cat >copy.cmake <<END
include([[$SOURCE_DIR/packaging/install/CopyLicenses.cmake]])
cairn_copy_licenses(DESTINATION [[$folder/out]] DOWNLOADS [[$folder/downloads]] SUPPLIED [[$folder/supplied]]
  FILES "\${FILE}")
END
copy() { rm -rf out downloads && "$CMAKE" "-DFILE=$(realpath "$1")" -P copy.cmake; }
write() { mkdir -p "$(dirname "$1")" && echo "$2" >"$1"; }

# A conda package, installed in `my env`, unpacked in `cache`, and published in `channel`.
write "my env/include/tiny.h" ""
write cache/info/index.json "{}"
write cache/info/licenses/LICENSE "tiny's terms"
mkdir channel
(cd cache && "$CMAKE" -E tar cf ../info-tiny.tar.zst --zstd info)
"$CMAKE" -E tar cf channel/tiny.conda --format=zip info-tiny.tar.zst
write "my env/conda-meta/tiny.json" '{"name": "tiny", "files": ["include/tiny.h"],
  "extracted_package_dir": "'"$folder"'/cache", "url": "file://'"$folder"'/channel/tiny.conda",
  "sha256": "'"$(sha256sum channel/tiny.conda | cut -d' ' -f1)"'"}'

copy "my env/include/tiny.h"
expect_success "tiny's terms" cat out/tiny/LICENSE
[[ ! -e downloads ]] || fail "a package that is in the cache was downloaded"
rm -r cache/info/licenses
expect_failure "no licence text" copy "my env/include/tiny.h"
rm -r cache
expect_success "Downloading tiny.conda" copy "my env/include/tiny.h"
expect_success "tiny's terms" cat out/tiny/LICENSE
echo >>channel/tiny.conda
expect_failure "did not give the package that is installed" copy "my env/include/tiny.h"
rm channel/tiny.conda
expect_failure "no longer in conda's package cache" copy "my env/include/tiny.h"

# pip may install into a conda environment too.
write "my env/lib/site-packages/wheel/include/wheel.h" ""
expect_failure "no licence text" copy "my env/lib/site-packages/wheel/include/wheel.h"
write "my env/lib/site-packages/wheel-1.0.dist-info/licenses/LICENSE" "wheel's terms"
copy "my env/lib/site-packages/wheel/include/wheel.h"
expect_success "wheel's terms" cat out/wheel/LICENSE

write loose/loose.h ""
expect_failure "Put the text in FOLDER/loose.h/" copy loose/loose.h
write supplied/loose.h/COPYING "loose terms"
copy loose/loose.h
expect_success "loose terms" cat out/loose.h/COPYING

# Debian's copyright file for tar only refers to the GPL.
if [[ -f /usr/share/doc/tar/copyright && -d /usr/share/common-licenses ]]; then
  copy /bin/tar
  cmp out/tar/copyright /usr/share/doc/tar/copyright
  expect_success "out/tar/GPL" grep -rl "TERMS AND CONDITIONS" out/tar
fi
