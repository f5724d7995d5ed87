// Small files in PyTorch's formats, and a way to open and read any such files in memory.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cairn::fuzz {

/// What torch.save and torch::save would put in data.pkl. Their tensors view the storage of archive_with.
std::vector<std::string> saved_pickles();
/// DCP's .metadata, for the file that dcp_shard gives.
std::string dcp_metadata();
std::string dcp_shard();

/// A ZIP archive with this pickle and one storage.
std::string archive_with(const std::string& pickle, bool with_crcs, const std::string& byte_order = "little");

/// Opens a folder with torch_files, and reads its smaller tensors. False if the plugin refuses something.
bool read_torch_folder(const std::map<std::string, std::string>& files, const char* named_file);

}  // namespace cairn::fuzz
