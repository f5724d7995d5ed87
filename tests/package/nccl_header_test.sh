#!/usr/bin/env bash
. "$(dirname "$0")/fixture.sh"

for place in pip/nvidia/nccl conda toolkit chosen; do
  mkdir -p $place/include
  touch $place/include/nccl.h
done
mkdir pip/torch archive
cat >find.cmake <<END
include("$SOURCE_DIR/packaging/cmake/NcclHeader.cmake")
set(CMAKE_PREFIX_PATH "$folder/toolkit")
cairn_find_nccl_header("$folder/\${LIBTORCH}" "$folder/toolkit/include")
message("found \${CAIRN_NCCL_INCLUDE_DIR}")
END
find_for() { "$CMAKE" "-DLIBTORCH=$1" "${@:2}" -P find.cmake; }

expect_success "found $folder/pip/nvidia/nccl/include" find_for pip/torch
expect_success "found $folder/conda/include" find_for conda
expect_success "found $folder/toolkit/include" find_for archive
expect_success "found $folder/chosen/include" find_for pip/torch "-DCAIRN_NCCL_INCLUDE_DIR=$folder/chosen/include"
