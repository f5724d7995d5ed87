#include "checkpoint/side_files.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "checkpoint/edits.h"
#include "checkpoint/host_files.h"
#include "checkpoint/named_weights.h"
#include "state/lookup.h"

namespace cairn {
namespace {

/// A pipeline, or an export of several models, has a folder for each.
std::optional<SideFile> as_side_file(const std::vector<std::string>& models, bool is_pipeline,
                                     const std::string& file) {
  const auto of_model = [&](const std::string& model, const std::string& name) -> std::optional<SideFile> {
    if (kind_of_file(name) != FileKind::side_file || !is_attachment_path(name)) return std::nullopt;
    return SideFile{model, name, file, true};
  };
  for (const std::string& model : models) {
    const std::string folder = models.size() == 1 && !is_pipeline ? "" : model + "/";
    if (file.starts_with(folder)) return of_model(model, file.substr(folder.size()));
  }
  return is_pipeline ? of_model(kPipelineModel, file) : std::nullopt;
}

/// Whether a copy of an export that had this added file would leave a reader in doubt about which are its weights.
/// There is never any about model.safetensors.
bool could_replace_weights(const Checkpoint& source, const std::string& file) {
  const std::string folder = file.substr(0, file.find('/') + 1);
  const std::string name = file.substr(folder.size());
  if (!is_safetensors_or_index(name) || name.find('/') != std::string::npos) return false;
  const std::vector<std::string> models = models_with_weights(source.catalog());
  if (!folder.empty() && std::ranges::count(models, folder.substr(0, folder.size() - 1)) == 0) return false;
  bool has_usual = false;
  bool has_any = false;
  for (const std::string& recorded : source.folder().names()) {
    if (!recorded.starts_with(folder) || !is_safetensors_or_index(recorded)) continue;
    const std::string_view own = without_compression(recorded).substr(folder.size());
    if (own == "model.safetensors" || own == "model.safetensors.index.json") return false;
    has_usual = has_usual || is_usual_name_of_weights(own);
    has_any = has_any || own.find('/') == std::string_view::npos;
  }
  return has_usual ? is_usual_name_of_weights(name) : has_any;
}

std::string read_recorded(const Checkpoint& source, const std::string& file) {
  try {
    return source.folder().read_all(file);
  } catch (const Error& error) {
    // A run sets its own checkpoint aside, so the advice would name a folder that is gone.
    if (error.kind() != Kind::damaged || source.resumable()) throw;
    fail(Kind::damaged, "{}", describe_edits(source.path(), {file}));
  }
}

/// Nothing for a file that is to be left out.
std::optional<std::string> read_unverified(const FolderReader& folder, const std::string& file, uint64_t room) {
  try {
    if (folder.may_copy(file) && folder.size(file).value_or(0) <= std::min(room, kMaxWholeFileSize)) {
      return folder.read_all(file);
    }
  } catch (const Error& error) {
    log::warning("{}", error.what());
  }
  return std::nullopt;
}

/// A folder, and the stem of some weights in it.
using WeightsPlace = std::pair<Path, std::string_view>;

std::optional<WeightsPlace> place_of_weights(const Path& file) {
  const std::string name = file.filename();
  const std::optional<UsualName> usual = parse_usual_name(name);
  return usual ? std::optional(WeightsPlace(file.parent_path(), usual->stem)) : std::nullopt;
}

/// Those that the manifest lists, or that have been read.
std::set<WeightsPlace> weights_in_use(const Checkpoint& source) {
  const std::vector<std::string> unread = source.manifest() ? std::vector<std::string>() : source.folder().unread();
  std::set<WeightsPlace> places;
  for (const std::string& file : source.folder().names()) {
    const std::optional<WeightsPlace> place = place_of_weights(file);
    if (place && !std::ranges::binary_search(unread, file)) places.insert(*place);
  }
  return places;
}

Omission::Reason why_left_out(const Checkpoint& source, const std::string& file, bool is_side_file,
                              const std::set<WeightsPlace>& in_use) {
  using Reason = Omission::Reason;
  if (!is_side_file) {
    if (const auto place = place_of_weights(file); place && in_use.contains(*place)) return Reason::other_weights;
    const FileKind kind = kind_of_file(file);
    if (kind == FileKind::side_file) return Reason::unused;
    return kind == FileKind::weights ? Reason::other_weights : Reason::trainer_state;
  }
  try {
    // Opening it is enough to tell the two reasons apart.
    source.unverified().check_readable(file);
    return Reason::too_large;
  } catch (const Error&) {
    return Reason::unreadable;
  }
}

}  // namespace

std::vector<std::string> added_files(const Checkpoint& source) {
  if (!source.manifest()) return {};
  std::vector<std::string> files = source.unverified().names();
  std::erase_if(files, [&](const std::string& file) { return could_replace_weights(source, file); });
  return files;
}

std::vector<SideFile> side_files_of(const Checkpoint& source) {
  std::vector<SideFile> files;
  for (const auto& [model, name, file] : source.attachment_files()) files.push_back({model, name, file});
  if (source.resumable()) return files;
  std::set<std::pair<std::string, std::string>> taken;
  for (const SideFile& file : files) taken.emplace(file.model, file.name);
  const std::vector<std::string> models = models_with_weights(source.catalog());
  const bool is_pipeline = taken.contains({kPipelineModel, kPipelineIndex});
  for (const std::string& file : added_files(source)) {
    const std::optional<SideFile> added = as_side_file(models, is_pipeline, file);
    if (added && !taken.contains({added->model, added->name})) files.push_back(*added);
  }
  return files;
}

std::vector<Attachment> read_side_files(const Checkpoint& source, const std::optional<std::set<std::string>>& models) {
  require_recorded_weights(source);
  std::vector<Attachment> attachments = source.reader().embedded_attachments();
  const std::vector<Attachment> embedded = attachments;
  std::vector<SideFile> files = side_files_of(source);
  // Where there is not room for all, a config and a tokenizer come before a folder of data.
  std::ranges::stable_sort(files, {}, [](const SideFile& file) {
    return std::pair(std::ranges::count(file.name, '/'), may_hold_tensors(file.name));
  });
  uint64_t room = kMaxSideFilesSize;
  for (const SideFile& file : files) {
    const auto has_its_name = [&](const Attachment& one) { return one.model == file.model && one.name == file.name; };
    if (std::ranges::any_of(embedded, has_its_name)) {
      log::warning("{} is not carried over, since the tensor files give an attachment of that name",
                   (source.folder().path() / file.file).string());
    } else if (source.manifest() && !file.is_added) {
      if (models && !models->contains(file.model)) continue;
      // Cairn stores no attachment so large, but `unpack` copies files of any size.
      if (is_host_file(file.file)) check_whole_file(source.folder(), file.file);
      if (source.folder().size(file.file) > kMaxWholeFileSize) continue;
      attachments.push_back({file.model, file.name, read_recorded(source, file.file)});
    } else if (std::optional<std::string> contents = read_unverified(source.unverified(), file.file, room)) {
      room -= contents->size();
      attachments.push_back({file.model, file.name, std::move(*contents)});
    }
  }
  // What is trained from here on is no longer the variant or the file that it was loaded from.
  if (models) std::erase_if(attachments, [](const Attachment& one) { return one.name == kWeightsNameAttachment; });
  return attachments;
}

void require_unchanged_side_files(const Checkpoint& source) {
  if (!source.manifest()) return;
  const std::vector<std::string> changed = changed_side_files(source);
  if (!changed.empty()) fail(Kind::damaged, "{}", describe_edits(source.path(), changed));
}

std::vector<Omission> omissions_of(const Checkpoint& source) {
  const std::vector<std::string> recorded = source.manifest() ? source.folder().names() : std::vector<std::string>();
  std::vector<Omission> omissions = source.unverified().survey().omissions;
  // A folder that the manifest has files in is no omission, even if it is a link.
  std::erase_if(omissions, [&](const Omission& omission) {
    const auto next = std::ranges::lower_bound(recorded, omission.name);
    return omission.is_folder() && next != recorded.end() && next->starts_with(omission.name);
  });

  std::set<std::string> side_files;
  for (const SideFile& file : side_files_of(source)) side_files.insert(file.file);
  const std::set<WeightsPlace> in_use = weights_in_use(source);
  for (const std::string& file : source.unverified().unread()) {
    omissions.push_back({file, why_left_out(source, file, side_files.contains(file), in_use)});
  }
  if (!source.manifest()) return omissions;
  for (const std::string& file : source.folder().unread()) {
    if (side_files.contains(file) && source.folder().size(file) > kMaxWholeFileSize) {
      omissions.push_back({file, Omission::Reason::too_large});
    }
  }
  return omissions;
}

}  // namespace cairn
