// A folder of PyTorch Distributed Checkpoint. Its ".metadata" is a pickle that says where each item lies in the
// ".distcp" files, and each item is what torch.save wrote for a chunk of a tensor, or for any other value.
#pragma once

#include "cairn/plugin/files.hpp"
#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

inline constexpr const char* kDcpMetadata = ".metadata";

inline bool is_dcp_shard(std::string_view file) { return file.ends_with(".distcp"); }

/// The state dict that was saved, nested as it was. Chunks of tensors are opened only when they are read.
Value& read_dcp(const Source& source, Values& values);

}  // namespace cairn::plugin::torch_files
