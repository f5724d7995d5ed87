#include "plugin/plugin_bucket.h"

#include <algorithm>
#include <cstring>

#include "base/activity.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/url.h"
#include "plugin/boundary.h"
#include "plugin/host_table.h"
#include "store/blocks.h"

namespace cairn {
namespace {

/// Makes a call into the plugin. Gives false for the status `expected`, and throws for any other failure.
bool call_storage(std::string_view action, const Path& url, const std::function<cairn_status(cairn_message*)>& call,
                  cairn_status expected = CAIRN_OK) {
  cairn_message message{};
  const cairn_status status = call(&message);
  if (status == CAIRN_OK || status == expected) return status == CAIRN_OK;
  const std::string_view text(message.text, strnlen(message.text, sizeof message.text));
  // Never Kind::damaged, which would have a checkpoint set aside. Only checksums decide that.
  fail(status == CAIRN_INVALID ? Kind::usage : Kind::io, "cannot {} {}: {}", action, url.string(),
       text.empty() ? fmt::format("the storage plugin gave status {} and no message", status) : printable(text));
}

Bucket::Object object_from_abi(const cairn_object& object) {
  return {object.bytes, std::string(object.version, strnlen(object.version, sizeof object.version))};
}

/// The host's side of a call to `list`.
struct ListCall {
  std::string folder;  ///< its key, with a slash unless it is the whole bucket
  std::string prefix;
  std::vector<Bucket::Entry> entries;
  Boundary boundary{"storage"};

  static cairn_status add(void* context, const char* key, const cairn_object* object, cairn_message* message) {
    auto& self = *static_cast<ListCall*>(context);
    return self.boundary.serve(message, [&] {
      std::string_view name = key;
      // What is listed may come to be deleted.
      if (!name.starts_with(self.prefix)) fail(Kind::io, "it has listed '{}', which lacks the prefix", name);
      name.remove_prefix(self.folder.size());
      if (object == nullptr && name.ends_with('/')) name.remove_suffix(1);
      self.entries.push_back(
          {std::string(name), object != nullptr ? std::optional(object_from_abi(*object)) : std::nullopt});
    });
  }
};

class PluginUpload final : public Upload {
 public:
  PluginUpload(const cairn_storage& table, void* upload, Path url, const OnTransfer& on_transfer)
      : table_(table), upload_(upload, table.close_upload), url_(std::move(url)), on_transfer_(on_transfer) {}

  void append(std::span<const std::byte> bytes) override {
    call_storage("write", url_, [&](cairn_message* message) {
      return table_.append(upload_.get(), bytes.data(), bytes.size(), message);
    });
    on_transfer_(bytes.size());
  }

  void finish() override {
    call_storage("write", url_, [&](cairn_message* message) { return table_.finish_upload(upload_.get(), message); });
  }

 private:
  const cairn_storage& table_;
  std::unique_ptr<void, void (*)(void*)> upload_;
  Path url_;
  const OnTransfer& on_transfer_;
};

/// Reading and writing a small object do not count as activity(). A lease does that for as long as a job lives, and
/// would hide a save that is stuck.
class PluginBucket final : public Bucket {
 public:
  PluginBucket(std::shared_ptr<const StorageLibrary> library, const Url& url, OnTransfer on_transfer)
      : library_(std::move(library)),
        table_(library_->table()),
        root_(url.root()),
        on_transfer_(std::move(on_transfer)) {
    if (!on_transfer_) on_transfer_ = [](uint64_t /*bytes*/) {};
    call_storage("use", root_, [&](cairn_message* message) {
      return table_.connect(&host_table(), url.bucket.c_str(), &connection_, message);
    });
  }
  PluginBucket(const PluginBucket&) = delete;
  PluginBucket& operator=(const PluginBucket&) = delete;
  ~PluginBucket() override { table_.disconnect(connection_); }

  std::optional<Object> read(const Path& path, uint64_t offset, std::span<std::byte> bytes) override {
    const std::string key = key_of(path);
    cairn_object object{};
    const auto call = [&](cairn_message* message) {
      return table_.read(connection_, key.c_str(), offset, bytes.size(), bytes.data(), &object, message);
    };
    if (!call_storage("read", path, call, CAIRN_NOT_FOUND)) return std::nullopt;
    on_transfer_(std::min<uint64_t>(bytes.size(), object.bytes));
    return object_from_abi(object);
  }

  std::vector<Entry> find(const Path& folder, const Search& search) override {
    ListCall listing{.folder = key_of(normal_path(folder) / "")};
    listing.prefix = listing.folder + search.start;
    const cairn_listing abi{sizeof(cairn_listing), search.recursive, listing.prefix.c_str(),
                            search.wanted,         &listing,         ListCall::add};
    call_storage("list", folder, [&](cairn_message* message) { return table_.list(connection_, &abi, message); });
    ++activity();
    std::ranges::sort(listing.entries, {}, &Entry::name);
    return std::move(listing.entries);
  }

  bool write(const Path& path, std::string_view text, const IfVersion& if_version) override {
    const std::string key = key_of(path);
    const auto call = [&](cairn_message* message) {
      return table_.put(connection_, key.c_str(), text.data(), text.size(), if_version ? if_version->c_str() : nullptr,
                        message);
    };
    return call_storage("write", path, call, if_version ? cairn_status{CAIRN_CONFLICT} : cairn_status{CAIRN_OK});
  }

  void remove(const Path& path) override {
    const std::string key = key_of(path);
    call_storage("remove", path,
                 [&](cairn_message* message) { return table_.remove(connection_, key.c_str(), message); });
    ++activity();
  }

  std::unique_ptr<Upload> upload(const Path& path, uint64_t expected_size) override {
    const std::string key = key_of(path);
    void* upload = nullptr;
    call_storage("write", path, [&](cairn_message* message) {
      return table_.open_upload(connection_, key.c_str(), expected_size, &upload, message);
    });
    return std::make_unique<PluginUpload>(table_, upload, path, on_transfer_);
  }

  /// Without a copy on the server, sharing would move the bytes twice.
  uint64_t sharing_threshold() const override {
    return table_.copy != nullptr ? Bucket::sharing_threshold() : UINT64_MAX;
  }

  void copy(const Path& from, const Path& to) override {
    if (table_.copy == nullptr) return copy_through_this_process(from, to);
    const std::string source = key_of(from);
    const std::string target = key_of(to);
    call_storage("write", to, [&](cairn_message* message) {
      return table_.copy(connection_, source.c_str(), target.c_str(), message);
    });
    ++activity();
  }

  void abort_uploads(const Path& folder) override {
    if (table_.abort_uploads == nullptr) return;
    const std::string prefix = key_of(normal_path(folder) / "");
    call_storage("abort the unfinished uploads in", folder,
                 [&](cairn_message* message) { return table_.abort_uploads(connection_, prefix.c_str(), message); });
  }

 private:
  std::string key_of(const Path& path) const {
    const std::optional<Url> url = parse_url(path);
    if (!url || url->root() != root_) fail(Kind::failed, "{} is not in {}", path.string(), root_);
    return url->key;
  }

  void copy_through_this_process(const Path& from, const Path& to) {
    const std::unique_ptr<File> source = open(from, Access::buffered);
    const std::unique_ptr<File> target = create(to, Access::buffered);
    const std::shared_ptr<Pages> chunk = borrow_chunk();
    for (uint64_t offset = 0, count = kChunkSize; count == kChunkSize; offset += count) {
      count = source->read(offset, {chunk->data(), kChunkSize});
      target->write(offset, {chunk->data(), count});
    }
    target->sync();
  }

  std::shared_ptr<const StorageLibrary> library_;
  const cairn_storage& table_;
  std::string root_;
  OnTransfer on_transfer_;
  void* connection_ = nullptr;
};

}  // namespace

std::unique_ptr<Bucket> connect_bucket(std::shared_ptr<const StorageLibrary> library, const Path& url,
                                       OnTransfer on_transfer) {
  return std::make_unique<PluginBucket>(std::move(library), parse_url(url).value(), std::move(on_transfer));
}

}  // namespace cairn
