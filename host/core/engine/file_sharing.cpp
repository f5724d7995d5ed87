#include "engine/file_sharing.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/log.h"
#include "group/alike.h"
#include "plugin/folder_tables.h"
#include "policy/sharing.h"
#include "store/bucket.h"

namespace cairn {
namespace {

struct SharingOffer {
  std::string source;  ///< empty if there is none
  std::string path;    ///< the source's
  std::vector<std::string> fallbacks;

  bool is_fallback(const std::string& token) const { return std::ranges::count(fallbacks, token) > 0; }

  std::string encode() const {
    std::string text = source + '\0' + path + '\0';
    for (const std::string& token : fallbacks) text += token + '\0';
    return text;
  }

  static SharingOffer decode(const std::string& text) {
    SharingOffer offer;
    std::istringstream fields(text);
    std::getline(fields, offer.source, '\0');
    std::getline(fields, offer.path, '\0');
    for (std::string token; std::getline(fields, token, '\0');) offer.fallbacks.push_back(token);
    return offer;
  }
};

}  // namespace

std::string FileSharing::make_offer(Store& store, int64_t step) {
  const SharingChoice choice = choose_sharing(saved_, stream_.keep, step);
  SharingOffer offer;
  for (const size_t fallback : choice.fallbacks) offer.fallbacks.push_back(commits_[fallback].token);
  if (!choice.source || !commits_[*choice.source].has_large_files) return offer.encode();
  // If a user has deleted what lay between the two, the source itself would be the fallback.
  if (*choice.source + 1 < saved_.size() && !stamp_file(store, saved_[*choice.source + 1].path / kManifestName)) {
    start_over();
    return "";
  }
  offer.source = commits_[*choice.source].token;
  offer.path = saved_[*choice.source].path;
  return offer.encode();
}

void FileSharing::note_commit(const std::string& token, const Path& path, const Manifest& manifest,
                              uint64_t threshold) {
  if (!saved_.empty() && saved_.back().summary->progress.step == manifest.progress.step) {
    saved_.pop_back();
    commits_.pop_back();
  }
  saved_.push_back({.path = path, .summary = std::make_shared<Summary>(manifest)});
  const auto is_large = [&](const FileRecord& file) { return is_worth_sharing(file, threshold); };
  commits_.push_back({token, std::ranges::any_of(manifest.files, is_large)});
  if (saved_.size() <= kSharingHorizon) return;
  saved_.erase(saved_.begin());
  commits_.erase(commits_.begin());
}

void FileSharing::start_over() {
  saved_.clear();
  commits_.clear();
}

const FileSharing::WrittenFile* FileSharing::find_written(const std::string& token, const std::string& name) const {
  const auto save = written_.find(token);
  if (save == written_.end()) return nullptr;
  const auto file = save->second.find(name);
  return file != save->second.end() ? &file->second : nullptr;
}

bool FileSharing::take_offer(const std::string& offer, Store& store) {
  const SharingOffer taken = SharingOffer::decode(offer);
  const auto is_fallback = [&](const std::string& token) { return taken.is_fallback(token); };
  earlier_.clear();
  source_ = taken.source;
  std::erase_if(written_, [&](const auto& save) {
    return save.first != source_ && save.first != newest_ && !is_fallback(save.first);
  });
  if (source_.empty()) return false;
  for (const auto& [name, file] : written_[source_]) {
    if (file.holders->size() > kMostShares || std::ranges::any_of(*file.holders, is_fallback)) continue;
    // A file that changed last time will most likely change again. If it did so only near its end, holding it back
    // would mean reading most of it from the earlier copy.
    const WrittenFile* const newest = find_written(newest_, name);
    if (newest != nullptr && newest->has_changed) continue;
    earlier_.try_emplace(name, store, Path(taken.path) / name, file.record, file.stamp);
  }
  return true;
}

EarlierFiles FileSharing::earlier_files() {
  EarlierFiles files;
  for (auto& [name, file] : earlier_) files[name] = &file;
  return files;
}

void FileSharing::note_files(const std::string& token, Store& store, const Path& draft,
                             const std::vector<FileRecord>& files) {
  const uint64_t threshold = sharing_threshold_at(store, draft);
  std::vector<WrittenFile> large;
  for (const FileRecord& file : files) {
    if (is_worth_sharing(file, threshold)) large.push_back({.record = file});
  }
  for_each_request(store, draft, large.size(), [&](size_t i) {
    WrittenFile& file = large[i];
    const auto earlier = earlier_.find(file.record.name);
    const std::optional<FileStamp> shared = earlier != earlier_.end() ? earlier->second.shared() : std::nullopt;
    // No file has an empty stamp, so one that cannot be stamped is never shared.
    file.stamp = shared ? *shared : stamp_file(store, draft / file.record.name).value_or(FileStamp());
    file.holders = shared ? written_.at(source_).at(file.record.name).holders : std::make_shared<Holders>();
    file.holders->push_back(token);
    const WrittenFile* const before = find_written(newest_, file.record.name);
    file.has_changed = before != nullptr && before->record.blocks != file.record.blocks;
  });
  WrittenFiles by_name;
  for (const WrittenFile& file : large) by_name[file.record.name] = file;
  written_[token] = std::move(by_name);
  newest_ = token;
}

uint64_t FileSharing::count_shared(Group& group) {
  uint64_t mine = 0;
  std::string refusal;
  for (const auto& [name, file] : earlier_) {
    if (file.shared()) mine += file.size();
    if (refusal.empty()) refusal = file.refusal();
  }
  earlier_.clear();
  std::array<uint64_t, 2> counts{mine, !refusal.empty()};
  group.sum(counts);
  const auto [bytes, refusals] = counts;
  if (refusals == 0) return bytes;
  if (first_with(group, refusal.empty() ? "" : "refused") && !refusal.empty()) {
    log::warning(
        "{} writes unchanged files afresh from now on: {}. If this storage cannot share files, set share = false.",
        stream_.id, refusal);
  }
  is_on_ = false;
  written_.clear();
  start_over();
  return bytes;
}

}  // namespace cairn
