#include "plugin_api/round_trip.h"

#include <algorithm>
#include <numeric>

#include "conformance/pattern.h"
#include "convert/every_rank.h"
#include "plugin_api/libraries.h"
#include "store/file_system.h"

namespace cairn::test {

Loaded library_of(const std::string& name) { return PluginPath({kStartingPoints, kShipped}).load(name); }

Plugin plugin_of(const std::string& name, const std::map<std::string, Value>& options) {
  return Plugin(library_of(name), options, [](const std::string& option) { return option; });
}

std::string failure_of(const std::function<void()>& body) {
  constexpr std::array kKinds{"failed", "usage", "mismatch", "damaged", "io", "cancelled"};
  try {
    body();
  } catch (const Error& error) {
    return std::string(kKinds.at(static_cast<size_t>(error.kind()))) + ": " + error.what();
  }
  return "";
}

State state_of(const Mesh& mesh, const std::vector<Placed>& tensors) {
  std::vector<RankList> sets{RankList(mesh.size())};
  std::iota(sets[0].begin(), sets[0].end(), 0U);
  std::vector<Catalog::Entry> entries;
  for (const auto& [info, rule, ranks] : tensors) {
    entries.push_back({info, {{rule, static_cast<Catalog::RankSet>(ranks.empty() ? 0 : sets.size())}}});
    if (info.model.empty()) entries.back().model = "default";
    if (!ranks.empty()) sets.push_back(ranks);
  }
  return std::make_shared<Catalog>(mesh, sets, std::move(entries));
}

std::string true_bytes(const TensorInfo& tensor, const Slice& slice) {
  const std::vector<std::byte> bytes = pattern_of(tensor, slice, tensor.dtype);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string true_bytes(const State& state, const std::string& key) {
  const TensorInfo& tensor = (*state)[state->untied(state->find("default", key).value())];
  return true_bytes(tensor, Slice::whole(tensor.shape));
}

Folder::Folder(const Texts& files) {
  for (const auto& [name, contents] : files) write_file(path() / name, contents);
}

std::vector<std::string> Folder::names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path())) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(path()));
  }
  std::ranges::sort(names);
  return names;
}

Texts Folder::files() const {
  Texts files;
  for (const std::string& name : names()) files[name] = (*this)[name];
  return files;
}

Saved::Saved(Plugin plugin, const State& state, const std::vector<Attachment>& attachments, FileSystem& storage) {
  const auto pattern = [&](const std::vector<Item>& items) { return std::make_unique<PatternItems>(*state, items); };
  write_as_every_rank(storage, path(), plugin, state, pattern, attachments, manifest);
}

bool recognizes(Plugin plugin, const Folder& folder) {
  return plugin.recognizes(FolderReader(FileSystem::local(), folder.path()));
}

Unpacked::Unpacked(Plugin plugin, const Folder& packed) {
  FolderWriter writer(FileSystem::local(), path(), 0);
  plugin.unpack(FolderReader(FileSystem::local(), packed.path()), writer);
  writer.finish();
}

Opened::Opened(const Loaded& library, const Folder& folder, const State& catalog)
    : storage_([this, root = folder.path()](std::string_view operation, const Path& path) {
        // The host opens a file anew for each of the plugin's calls.
        const std::scoped_lock lock(mutex_);
        if (operation == "open") ++reads_[path.lexically_relative(root)];
      }),
      files_(storage_, folder.path()),
      reader_(library, files_, catalog) {}

Texts Opened::attachments() const {
  Texts files;
  for (const auto& [model, name, file] : reader_.attachments()) files[Path(model) / name] = file;
  return files;
}

std::vector<std::string> Opened::read(const std::vector<Wanted>& wanted) {
  std::vector<std::string> buffers(wanted.size());
  std::vector<Request> requests;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const size_t tensor = catalog().find(wanted[i].model, wanted[i].key).value();
    buffers[i].resize(wanted[i].slice.count() * element_size(catalog()[tensor].dtype));
    requests.push_back({tensor, wanted[i].slice, reinterpret_cast<std::byte*>(buffers[i].data())});
  }
  reader_.read(requests);
  return buffers;
}

std::string Opened::read_whole(const std::string& key, const std::string& model) {
  return read({{key, Slice::whole(catalog()[catalog().find(model, key).value()].shape), model}}).front();
}

}  // namespace cairn::test
