#include "checkpoint/host_files.h"

#include <fmt/format.h>

#include "base/fail.h"
#include "base/text.h"
#include "state/state_json.h"

namespace cairn {
namespace {

std::string rank_file(int rank) { return fmt::format("{}/ranks/{}.json", kHostFolder, rank); }

std::string read_whole(const FolderReader& folder, const std::string& name) {
  check_whole_file(folder, name);
  return folder.read_all(name);
}

}  // namespace

void write_rank_values(FolderWriter& folder, int rank, const Values& values) {
  const std::string text = encode_values(values);
  if (!is_within_limits(text)) {
    fail(Kind::usage, "rank {}'s values would be too large to read back. Track large ones as tensors.", rank);
  }
  folder.write(rank_file(rank), text);
}

std::optional<Values> read_rank_values(const FolderReader& folder, int rank) {
  if (!folder.size(rank_file(rank))) return std::nullopt;
  const std::string text = read_whole(folder, rank_file(rank));
  Values values;
  decode_file(folder.path() / rank_file(rank), [&] { values = decode_values(text); });
  return values;
}

bool is_other_ranks_file(const std::string& name, int rank) {
  return Path(name).parent_path() == Path(rank_file(rank)).parent_path() && name != rank_file(rank);
}

std::string attachment_file(const Attachment& attachment) {
  return fmt::format("{}/attachments/{}/{}", kHostFolder, attachment.model, attachment.name);
}

void write_attachments(FolderWriter& folder, const std::vector<Attachment>& attachments) {
  for (const Attachment& attachment : attachments) folder.write(attachment_file(attachment), attachment.contents);
}

std::vector<Reader::AttachmentFile> list_attachments(const FolderReader& folder) {
  std::vector<Reader::AttachmentFile> attachments;
  for (const std::string& file : folder.names()) {
    const std::vector<std::string> parts = split(file, '/');
    if (parts.size() < 4 || !is_plain_name(parts[2])) continue;
    const std::string name = join({parts.begin() + 3, parts.end()}, "/");
    if (is_attachment_path(name) && file == attachment_file({parts[2], name}))
      attachments.push_back({parts[2], name, file});
  }
  return attachments;
}

}  // namespace cairn
