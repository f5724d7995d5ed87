#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"
unpack cairn
cd cairn/share/doc/cairn

links=$(grep -oHP '\]\(\K[^)# ]+(?=[)#])' README.md docs/*.md)
expect_text "README.md:docs/installing.md" "$links"
while IFS=: read -r page target; do
  [[ -e $(dirname "$page")/$target ]] || fail "$page links to $target, which is not installed"
done <<<"$links"
