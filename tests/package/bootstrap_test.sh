#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"

# Stands in for a conda tool, and is interrupted unless told otherwise.
cat >conda <<'END'
#!/bin/sh
mkdir -p "$5/conda-meta" && echo installed && test -n "$FINISH"
END
chmod +x conda
bootstrap() { MAMBA_EXE=$PWD/conda "$SOURCE_DIR/packaging/bootstrap.sh" "$@"; }

mkdir -p mine/conda-meta
expect_failure "did not install" bootstrap mine
[[ -d mine/conda-meta ]] || fail "a user's own environment is gone"

FINISH='' expect_failure installed bootstrap tools
FINISH=1 expect_success installed bootstrap tools
[[ -z $(bootstrap tools) ]] || fail "a finished toolchain was installed again"

touch tools/stale
echo "dependencies: []" >newer.yml
FINISH=1 expect_success installed bootstrap tools newer.yml
[[ ! -e tools/stale && ! -e tools.unfinished ]] || fail "something is left of the old toolchain"
