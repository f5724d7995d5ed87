#include "plugin/host_table.h"

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/user_path.h"
#include "cairn/model_files.hpp"
#include "cairn/slice.hpp"
#include "plugin/folder_tables.h"
#include "plugin/plugin.h"
#include "plugin/routing_store.h"
#include "store/open_source.h"

namespace cairn {
namespace {

thread_local const Library* being_created = nullptr;

/// Carries a plugin's failure out of a loop of the host's.
struct Stopped : std::exception {
  Stopped(cairn_status status, const cairn_message& message) : status(status), message(message) {}
  cairn_status status;
  cairn_message message;
};

template <typename Loop>
cairn_status run_loop(cairn_message* message, Loop loop) {
  try {
    loop();
    return CAIRN_OK;
  } catch (const Stopped& stopped) {
    if (message != nullptr) *message = stopped.message;
    return stopped.status;
  } catch (const std::exception& error) {
    set_message(message, error.what());
    return CAIRN_FAILED;
  }
}

void write_log(uint32_t level, const char* text) {
  const log::Level ours = level > CAIRN_LOG_WARNING ? log::Level::warning : static_cast<log::Level>(level);
  run_loop(nullptr, [&] {
    const std::string line = printable(text);
    log::write(ours, "{}", fmt::make_format_args(line));
  });
}

cairn_status parallel_for(uint64_t count, cairn_status (*task)(void*, uint64_t, cairn_message*), void* user,
                          cairn_message* message) {
  return run_loop(message, [&] {
    ThreadPool::compute().for_each(count, [&](size_t index) {
      cairn_message own{};
      if (const cairn_status status = task(user, index, &own); status != CAIRN_OK) throw Stopped(status, own);
    });
  });
}

cairn_status shared_runs(uint32_t dimensions, const cairn_slice* first, const cairn_slice* second,
                         cairn_status (*visit)(void*, const cairn_run*), void* user) {
  return run_loop(nullptr, [&] {
    for_each_shared_run(Slice::from_abi(*first, dimensions), Slice::from_abi(*second, dimensions), [&](const Run& run) {
      if (const cairn_status status = visit(user, &run); status != CAIRN_OK) throw Stopped(status, {});
    });
  });
}

/// Warns of the files that were hidden from the plugin, since it cannot do so itself. Other kinds of omission matter
/// only when a folder is copied.
void warn_of_unseen_files(const FolderReader& folder) {
  using Reason = Omission::Reason;
  std::vector<Omission> unseen;
  std::vector<std::string> links;
  for (const Omission& omission : folder.survey().omissions) {
    if (omission.reason == Reason::unreadable || omission.reason == Reason::unexplored) unseen.push_back(omission);
    if (omission.reason == Reason::outside_link && !is_name_of_exported_weights(omission.name)) {
      links.push_back(printable(omission.name));
    }
  }
  warn_of_omissions(folder.path(), unseen);
  if (links.empty()) return;
  // No command-line flag allows such links in a folder that a plugin's option names, so the remedy is a copy.
  log::warning(
      "these links in {} lead to hidden or outside files, which may be private, so they are not taken: {}. If you "
      "trust them, give the option a copy of the folder made with `cp -rL`.",
      folder.path().string(), join_some(links, 200));
}

cairn_status with_folder(const char* path, cairn_status (*visit)(void*, const cairn_source*, cairn_message*),
                         void* user, cairn_message* message) {
  Boundary boundary(path);
  cairn_status visited = CAIRN_OK;
  const cairn_status opened = boundary.serve(message, [&] {
    const PluginPath plugins(being_created != nullptr ? being_created->plugin_dirs() : std::vector<Path>());
    RoutingStore store(plugins);
    // A base may be one file, but a tokenizer or a processor is several.
    const std::optional<SourcePath> source = find_source(store, place_path(path));
    if (!source || is_tokenizer_file(source->file) || is_processor_file(source->file)) {
      fail(Kind::usage, "there is no folder {}", path);
    }
    const FolderReader folder = open_source(store, *source);
    visited = visit(user, SourceTable(folder, boundary).abi(), message);
    warn_of_unseen_files(folder);
  });
  return opened != CAIRN_OK ? opened : visited;
}

const void* extension(const char* id) {
  static constexpr cairn_bases kBases{sizeof(cairn_bases), base_of_save, SourceTable::base_of};
  static constexpr cairn_folders kFolders{sizeof(cairn_folders), with_folder};
  static constexpr cairn_attachments kAttachments{sizeof(cairn_attachments), 1, nullptr, nullptr};
  if (std::string_view(id) == CAIRN_EXTENSION_ATTACHMENTS) return &kAttachments;
  if (std::string_view(id) == CAIRN_EXTENSION_BASES) return &kBases;
  return std::string_view(id) == CAIRN_EXTENSION_FOLDERS ? &kFolders : nullptr;
}

}  // namespace

CreationScope::CreationScope(const Library& library) { being_created = &library; }

CreationScope::~CreationScope() { being_created = nullptr; }

const cairn_host& host_table() {
  static const cairn_host table{.size = sizeof(cairn_host),
                                .threads = static_cast<uint32_t>(ThreadPool::compute().size()),
                                .log = write_log,
                                .parallel_for = parallel_for,
                                .shared_runs = shared_runs,
                                .extension = extension};
  return table;
}

}  // namespace cairn
