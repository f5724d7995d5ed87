// Saving a catalog through the host into real files, and reading it back, in a line each.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "conformance/faulty_file_system.h"
#include "manifest/manifest.h"
#include "plugin/reader.h"
#include "support/files.h"

namespace cairn::test {

using Loaded = std::shared_ptr<const Library>;
using State = std::shared_ptr<const Catalog>;
using Texts = std::map<std::string, std::string>;

/// A shipped plugin, or one of those that authors start from.
Loaded library_of(const std::string& name);
Plugin plugin_of(const std::string& name, const std::map<std::string, Value>& options = {});

/// "KIND: message" for the Error that `body` throws, as in "damaged: ...". Empty if it throws none.
std::string failure_of(const std::function<void()>& body);

inline const Rule kSharded{.flat = Placement::Flat{}};

struct Placed {
  TensorInfo info;  ///< with no model, it is in "default"
  Rule rule;
  RankList ranks;  ///< with none, every rank follows the rule
};

State state_of(const Mesh& mesh, const std::vector<Placed>& tensors);

/// What Saved stores for a slice, or for all of a tensor in the model "default".
std::string true_bytes(const TensorInfo& tensor, const Slice& slice);
std::string true_bytes(const State& state, const std::string& key);

/// A temporary folder, seen as its files.
class Folder : public TemporaryFolder {
 public:
  explicit Folder(const Texts& files = {});

  std::vector<std::string> names() const;
  Texts files() const;
  std::string operator[](const std::string& name) const { return read_file(path() / name); }
};

/// What a plugin has written, on every rank of a catalog.
struct Saved : Folder {
  Saved(Plugin plugin, const State& state, const std::vector<Attachment>& attachments = {},
        FileSystem& storage = FileSystem::local());

  Manifest manifest;
};

bool recognizes(Plugin plugin, const Folder& folder);

struct Unpacked : Folder {
  Unpacked(Plugin plugin, const Folder& packed);
};

/// A folder that a plugin has opened. No checksum is verified, so that damage reaches the plugin.
class Opened {
 public:
  /// With no catalog, the plugin says what the folder holds.
  Opened(const Loaded& library, const Folder& folder, const State& catalog = nullptr);
  explicit Opened(const Saved& saved) : Opened(library_of(saved.manifest.plugin), saved, saved.manifest.catalog) {}

  const Catalog& catalog() const { return *reader_.catalog(); }
  /// From MODEL/NAME to the file.
  Texts attachments() const;

  struct Wanted {
    std::string key;
    Slice slice;
    std::string model = "default";
  };

  /// In one call to the plugin.
  std::vector<std::string> read(const std::vector<Wanted>& wanted);
  std::string read_whole(const std::string& key, const std::string& model = "default");

  /// By file, how often the plugin has asked the host for bytes since the last call.
  std::map<std::string, int> take_reads() { return std::exchange(reads_, {}); }

 private:
  std::mutex mutex_;
  std::map<std::string, int> reads_;
  FaultyFileSystem storage_;
  FolderReader files_;
  Reader reader_;
};

template <typename Mapped>
std::vector<std::string> keys_of(const std::map<std::string, Mapped>& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace cairn::test
