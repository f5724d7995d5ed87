#include "checkpoint/commit.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/checksum.h"
#include "base/log.h"
#include "plugin/folder_tables.h"

namespace cairn {
namespace {

constexpr std::string_view kStaging = ".cairn-staging-";
constexpr std::string_view kReplaced = ".cairn-replaced-";
constexpr std::string_view kTrash = ".cairn-trash-";

Path replaced_path(const Path& destination) {
  return destination.parent_path() / (std::string(kReplaced) + destination.filename().string());
}

std::string time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &utc))};
}

template <typename Tidy>
void tidy_up(Tidy tidy) {
  try {
    tidy();
  } catch (const Error& error) {
    log::warning("could not tidy up: {}", error.what());
  }
}

}  // namespace

Path staging_path(const Path& parent, const std::string& token) { return parent / (std::string(kStaging) + token); }

void commit(Storage& storage, const Path& staging, Manifest& manifest, const Path& destination) {
  manifest.name = destination.filename();
  manifest.created = time_now();
  manifest.content = content_hash(manifest.files);
  manifest.bytes = 0;
  for (const FileRecord& file : manifest.files) manifest.bytes += file.size;
  std::ranges::sort(manifest.files, {}, &FileRecord::name);

  write_text(storage, staging / kManifestName, encode_manifest(manifest));
  storage.sync_folder(staging);

  // A folder cannot be renamed over another, so the old one steps aside until the new one is durable.
  const Path parent = destination.parent_path();
  recover_replacement(storage, destination);
  const bool replacing = exists(storage, destination);
  try {
    if (replacing) {
      storage.rename(destination, replaced_path(destination));
      storage.sync_folder(parent);
    }
    storage.rename(staging, destination);
  } catch (const Error&) {
    tidy_up([&] { recover_replacement(storage, destination); });
    throw;
  }
  storage.sync_folder(parent);
  if (replacing) tidy_up([&] { discard(storage, replaced_path(destination)); });
}

void discard(Storage& storage, const Path& checkpoint) {
  const Path trash = checkpoint.parent_path() / (std::string(kTrash) + unique_token());
  storage.rename(checkpoint, trash);
  storage.sync_folder(checkpoint.parent_path());
  remove_tree(storage, trash);
}

void abandon(Storage& storage, const Path& staging) {
  tidy_up([&] { remove_tree(storage, staging); });
}

Path set_aside(Storage& storage, const Path& folder, const std::string& suffix) {
  Path aside = folder.string() + "." + suffix;
  for (int number = 2; exists(storage, aside); ++number) {
    aside = folder.string() + "." + suffix + "-" + std::to_string(number);
  }
  storage.rename(folder, aside);
  storage.sync_folder(folder.parent_path());
  return aside;
}

void recover_replacement(Storage& storage, const Path& destination) {
  const Path old = replaced_path(destination);
  if (!exists(storage, old)) return;
  if (exists(storage, destination)) return discard(storage, old);
  storage.rename(old, destination);
  storage.sync_folder(destination.parent_path());
}

void recover_folder(Storage& storage, const Path& parent) {
  for (const std::string& name : storage.list(parent)) {
    if (name.starts_with(kReplaced)) recover_replacement(storage, parent / name.substr(kReplaced.size()));
  }
  for (const std::string& name : storage.list(parent)) {
    if (name.starts_with(kStaging) || name.starts_with(kTrash)) abandon(storage, parent / name);
  }
}

}  // namespace cairn
