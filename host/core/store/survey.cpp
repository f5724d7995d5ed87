#include "store/survey.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "store/blocks.h"

namespace cairn {
namespace {

/// A checkpoint or run folder, Cairn's or another trainer's.
bool holds_checkpoint(const std::string& name, const std::vector<std::string>& entries) {
  const auto is_numbered = [&](std::string_view prefix) {
    return name.starts_with(prefix) && parse_integer(name.substr(prefix.size())).has_value();
  };
  return is_numbered("checkpoint-") || is_numbered("global_step") ||
         std::ranges::any_of(entries, [](const std::string& entry) {
           return entry == "cairn.json" || entry == "cairn-run.json" || entry == "trainer_state.json";
         });
}

/// NAME.kept, NAME.kept-2 and so on.
bool was_set_aside(const std::string& name) {
  constexpr std::string_view kNumbered = ".kept-";
  const std::string suffix = Path(name).extension();
  return suffix == ".kept" || (suffix.starts_with(kNumbered) && parse_integer(suffix.substr(kNumbered.size())));
}

/// Goes level by level, so that the limits cut off only what lies deepest.
class Surveyor {
 public:
  Surveyor(Store& store, const Path& root, OutsideLinks links, const IsKnown& is_known)
      : store_(store), root_(root), links_(links), is_known_(is_known) {}

  Survey run() {
    for (const std::string& name : store_.list(root_)) add(name);
    for (; !folders_.empty(); folders_.pop_front()) enter(folders_.front());
    std::ranges::sort(survey_.files);
    return std::move(survey_);
  }

 private:
  using Reason = Omission::Reason;

  // A path given by mistake may be a whole home folder.
  static constexpr int kDeepest = 8;
  static constexpr size_t kMostNestedEntries = 10'000;

  void omit(std::string name, Reason reason) { survey_.omissions.push_back({std::move(name), reason}); }

  bool is_known(const std::string& name) const { return is_known_ && is_known_(name); }

  void add(const std::string& name) {
    if (is_known(name)) return;
    try {
      const Store::Type type = store_.status(root_ / name, Store::Links::follow).type;
      const bool is_folder = type == Store::Type::folder;
      if (const std::optional<Reason> reason = objection_to(name, type)) {
        omit(is_folder ? name + "/" : name, *reason);
      } else if (is_folder) {
        folders_.push_back(name);
      } else {
        survey_.files.push_back(name);
      }
    } catch (const Error&) {
      omit(name, Reason::unreadable);
    }
  }

  std::optional<Reason> objection_to(const std::string& name, Store::Type type) {
    if (Path(name).filename().string().starts_with('.')) return Reason::hidden;
    if (was_set_aside(name)) return Reason::set_aside;
    if (!is_inner_name(name) || (type != Store::Type::file && type != Store::Type::folder)) {
      return Reason::unreadable;
    }
    if (store_.status(root_ / name, Store::Links::keep).type != Store::Type::link) return std::nullopt;
    if (links_ != OutsideLinks::all && may_be_private(root_, name)) return Reason::outside_link;
    if (type == Store::Type::file) return std::nullopt;
    // Links to folders may go round in a circle.
    const Path target = store_.resolve(root_ / name);
    const bool is_new =
        !lies_within(store_.resolve((root_ / name).parent_path()), target) && linked_.insert(target).second;
    return is_new ? std::nullopt : std::optional(Reason::unexplored);
  }

  void enter(const std::string& folder) {
    const std::string prefix = folder + "/";
    if (std::ranges::count(prefix, '/') > kDeepest) return omit(prefix, Reason::unexplored);
    std::vector<std::string> entries;
    try {
      entries = store_.list(root_ / folder);
    } catch (const Error&) {
      return omit(prefix, Reason::unreadable);
    }
    if (entries.empty()) return omit(prefix, Reason::empty_folder);
    if (holds_checkpoint(Path(folder).filename(), entries)) return omit(prefix, Reason::checkpoint);
    std::erase_if(entries, [&](const std::string& name) { return is_known(prefix + name); });
    if (nested_entries_ + entries.size() > kMostNestedEntries) return omit(prefix, Reason::unexplored);
    nested_entries_ += entries.size();
    for (const std::string& name : entries) add(prefix + name);
  }

  Store& store_;
  const Path& root_;
  OutsideLinks links_;
  const IsKnown& is_known_;
  Survey survey_;
  std::deque<std::string> folders_;
  std::set<Path> linked_;
  size_t nested_entries_ = 0;
};

std::string explain(Omission::Reason reason) {
  switch (reason) {
    case Omission::Reason::hidden:
      return "hidden";
    case Omission::Reason::set_aside:
      return "set aside by an overwrite (rename them to take them)";
    case Omission::Reason::checkpoint:
      return "checkpoints of their own";
    case Omission::Reason::outside_link:
      return "links to hidden or outside files, which may be private (to take them, give `convert` or `unpack` "
             "--follow-links, or use a copy made with `cp -rL`)";
    case Omission::Reason::unreadable:
      return "broken links, or otherwise unreadable";
    case Omission::Reason::unexplored:
      return "folders that are too deep, too full or linked twice";
    case Omission::Reason::empty_folder:
      return "empty folders";
    case Omission::Reason::other_weights:
      return "other copies of the weights";
    case Omission::Reason::trainer_state:
      return "another trainer's state";
    case Omission::Reason::too_large:
      return fmt::format("past the limit of {} each and {} in all (copy them by hand)", format_size(kMaxWholeFileSize),
                         format_size(kMaxSideFilesSize));
    case Omission::Reason::unused:
      break;
  }
  return "no part of a model (copy them by hand)";
}

}  // namespace

Survey survey_folder(Store& store, const Path& folder, OutsideLinks links, const IsKnown& is_known) {
  return Surveyor(store, folder, links, is_known).run();
}

void warn_of_omissions(const Path& source, const std::vector<Omission>& omissions) {
  constexpr size_t kMostNamed = 200;
  std::map<Omission::Reason, std::vector<std::string>> by_reason;
  for (const auto& [name, reason] : omissions) by_reason[reason].push_back(printable(name));
  std::string lines;
  for (const auto& [reason, names] : by_reason) lines += "\n  " + explain(reason) + ": " + join_some(names, kMostNamed);
  if (!lines.empty()) log::warning("these files of {} are not carried over:{}", source.string(), lines);
}

}  // namespace cairn
