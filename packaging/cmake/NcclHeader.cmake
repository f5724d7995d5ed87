# cairn_find_nccl_header(LIBTORCH [FOLDER...]) sets CAIRN_NCCL_INCLUDE_DIR to the folder of the nccl.h to compile with,
# unless the user has. LibTorch's NCCL classes change size with NCCL's version, so the header must be the one that
# LibTorch was built with. pip keeps that one in a package beside PyTorch, and conda in the same prefix.
function(cairn_find_nccl_header libtorch)
  set(doc "The folder of the nccl.h that LibTorch was built with")
  find_path(CAIRN_NCCL_INCLUDE_DIR nccl.h DOC "${doc}"
    PATHS "${libtorch}/../nvidia/nccl/include" "${libtorch}/include" NO_DEFAULT_PATH)
  # Any other may be of another version, which connect_nccl() refuses.
  find_path(CAIRN_NCCL_INCLUDE_DIR nccl.h DOC "${doc}" HINTS ${ARGN})
endfunction()
