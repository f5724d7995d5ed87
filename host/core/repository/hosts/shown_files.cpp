#include "repository/hosts/shown_files.h"

#include <algorithm>

#include "base/fail.h"

namespace cairn {

int rank_to_ask(const HostMap& hosts, const Holders& holders, int reader, size_t file) {
  const size_t choice = reader + file;
  const std::vector<uint32_t>& ranks = hosts.ranks_on(holders[choice % holders.size()]);
  return static_cast<int>(ranks[choice / holders.size() % ranks.size()]);
}

SpreadStore::FilesElsewhere files_of_other_writers(const std::vector<FileRecord>& files, const HostMap& hosts) {
  SpreadStore::FilesElsewhere elsewhere;
  for (const FileRecord& file : files) {
    if (hosts.host_of(file.rank) != hosts.own()) elsewhere[file.name] = {file.size, file.rank};
  }
  return elsewhere;
}

SpreadStore::FilesElsewhere scarce_files_elsewhere(const std::vector<FileRecord>& files,
                                                   const std::vector<ScarceFile>& scarce, const HostMap& hosts,
                                                   int reader) {
  SpreadStore::FilesElsewhere elsewhere;
  for (const auto& [index, holders, receivers] : scarce) {
    if (holders.empty() || std::ranges::count(holders, hosts.own()) > 0) continue;
    elsewhere[files.at(index).name] = {files[index].size, rank_to_ask(hosts, holders, reader, index)};
  }
  return elsewhere;
}

SpreadStore::FilesElsewhere files_of_other_holders(const std::vector<FileRecord>& files,
                                                   const std::vector<ScarceFile>& scarce,
                                                   const FileDirectory& directory, const HostMap& hosts, int reader) {
  SpreadStore::FilesElsewhere elsewhere = scarce_files_elsewhere(files, scarce, hosts, reader);
  std::vector<bool> is_scarce(files.size());
  for (const ScarceFile& file : scarce) is_scarce[file.index] = true;
  for (size_t i = 0; i < files.size(); ++i) {
    if (is_scarce[i] || directory.is_on_this_host(i)) continue;
    elsewhere[files[i].name] = {.size = files[i].size, .rank = directory.keeper_of(i), .only_refers = true};
  }
  return elsewhere;
}

SpreadStore::Refer refer_by_directory(const std::vector<FileRecord>& files, const FileDirectory& directory,
                                      const HostMap& hosts) {
  std::map<std::string, std::pair<size_t, Holders>> entries;
  for (const auto& [index, holders] : directory.entries()) entries[files[index].name] = {index, holders};
  return [entries = std::move(entries), &hosts](const std::string& name, int asker) {
    const auto& [index, holders] = entries.at(name);
    if (holders.empty()) fail(Kind::io, "no host has reported a copy of {}", name);
    return rank_to_ask(hosts, holders, asker, index);
  };
}

}  // namespace cairn
