#include "checkpoint/host_files.h"

#include <fmt/format.h>

#include "base/text.h"
#include "plugin/reader.h"
#include "state/state_json.h"

namespace cairn {
namespace {

std::string rank_file(int rank) { return fmt::format("{}/ranks/{}.json", kHostFolder, rank); }

std::string attachment_file(const Attachment& attachment) {
  return fmt::format("{}/attachments/{}/{}", kHostFolder, attachment.model, attachment.name);
}

}  // namespace

void write_rank_values(FolderWriter& folder, int rank, const Values& values) {
  folder.write(rank_file(rank), encode_values(values));
}

std::optional<Values> read_rank_values(const FolderReader& folder, int rank) {
  if (!folder.size(rank_file(rank))) return std::nullopt;
  return decode_values(folder.read_all(rank_file(rank)));
}

void write_attachments(FolderWriter& folder, const std::vector<Attachment>& attachments) {
  for (const Attachment& attachment : attachments) folder.write(attachment_file(attachment), attachment.contents);
}

std::vector<Attachment> read_attachments(const FolderReader& folder) {
  std::vector<Attachment> attachments;
  for (const std::string& name : folder.names()) {
    const std::vector<std::string> parts = split(name, '/');
    if (parts.size() != 4 || !is_plain_name(parts[2]) || !is_attachment_name(parts[3])) continue;
    if (name == attachment_file({parts[2], parts[3]}))
      attachments.push_back({parts[2], parts[3], folder.read_all(name)});
  }
  return attachments;
}

}  // namespace cairn
