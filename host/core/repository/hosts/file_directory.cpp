#include "repository/hosts/file_directory.h"

#include <algorithm>

#include "base/cbor.h"
#include "group/letters.h"

namespace cairn {

FileDirectory::FileDirectory(Group& group, size_t file_count, int host, const std::vector<uint32_t>& ranks_on_host,
                             const std::vector<size_t>& files_of_host)
    : ranks_(group.size()) {
  std::map<int, std::set<size_t>> to_tell;
  for (const size_t file : files_of_host) {
    to_tell[keeper_of(file)].insert(file);
    for (const uint32_t rank : ranks_on_host) to_tell[static_cast<int>(rank)].insert(file);
  }
  std::vector<Letter> letters;
  letters.reserve(to_tell.size());
  for (const auto& [rank, files] : to_tell) letters.push_back({rank, to_cbor(Json::array({host, files}))});

  for (size_t file = group.rank(); file < file_count; file += ranks_) entries_[file] = {};
  uint64_t no_flags = 0;
  for (const Letter& letter : deliver_letters(group, std::move(letters), no_flags)) {
    const auto [holder, files] = from_cbor(letter.text).get<std::pair<int, std::vector<size_t>>>();
    for (const size_t file : files) {
      if (holder == host) on_this_host_.insert(file);
      if (keeper_of(file) == group.rank()) entries_.at(file).push_back(holder);
    }
  }
  for (auto& [file, holders] : entries_) std::ranges::sort(holders);
}

Reply count_copies(const FileDirectory& directory, size_t copies) {
  Reply reply;
  for (const auto& [file, holders] : directory.entries()) {
    reply.copies += holders.size();
    if (holders.size() < copies) reply.scarce.push_back({file, holders});
  }
  return reply;
}

}  // namespace cairn
