// The Cairn storage ABI for C++20. A storage plugin is a class, with one object for each bucket:
//
//     class Mine {
//      public:
//       static constexpr StorageInfo kInfo{.scheme = "mine", .version = "1.0", .description = "..."};
//       Mine(Host host, const std::string& bucket);
//
//       // Gives nothing if there is no such key.
//       std::optional<Object> read(const std::string& key, uint64_t offset, std::span<std::byte> destination);
//       void list(const Listing& listing);
//       // Gives false if the condition does not hold.
//       bool put(const std::string& key, std::span<const std::byte> bytes, const IfVersion& if_version);
//       void remove(const std::string& key);
//       // An Upload has append(std::span<const std::byte>) and finish(). Its destructor closes it.
//       std::unique_ptr<Upload> upload(const std::string& key, uint64_t expected_size);
//
//       void abort_uploads(const std::string& prefix);               // optional
//       void copy(const std::string& from, const std::string& to);   // optional
//     };
//     CAIRN_EXPORT_STORAGE(Mine)
//
// storage.h says what each must do. To fail, throw Error. No exception reaches the host.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "cairn/plugin/host.hpp"
#include "cairn/storage.h"

namespace cairn::plugin {

struct StorageInfo {
  const char* scheme;  ///< SCHEME, for the file libcairn_SCHEME.so
  const char* version;
  const char* description;
};

struct Object {
  uint64_t bytes = 0;
  std::string version;

  cairn_object abi() const {
    cairn_object object{bytes, {}};
    if (version.size() >= sizeof object.version) throw Error(CAIRN_FAILED, "an object's version is too long");
    version.copy(object.version, version.size());
    return object;
  }
};

/// Nothing for no condition, and "" if the key must be free.
using IfVersion = std::optional<std::string>;

/// See cairn_listing.
class Listing {
 public:
  explicit Listing(const cairn_listing& listing) : listing_(listing) {}

  std::string prefix() const { return listing_.prefix; }
  bool recursive() const { return listing_.recursive != 0; }
  uint64_t wanted() const { return listing_.wanted; }

  void add(const std::string& key, const Object& object) const {
    const cairn_object abi = object.abi();
    detail::call(listing_.add, listing_.context, key.c_str(), &abi);
  }
  void add_folder(const std::string& key) const { detail::call(listing_.add, listing_.context, key.c_str(), nullptr); }

 private:
  const cairn_listing& listing_;
};

namespace detail {

/// The C functions that stand for the members of `Storage`.
template <typename Storage>
class ExportedStorage {
 public:
  static constexpr cairn_storage table() {
    cairn_storage table{};
    table.size = sizeof(cairn_storage);
    table.abi_major = CAIRN_STORAGE_ABI_MAJOR;
    table.abi_minor = CAIRN_STORAGE_ABI_MINOR;
    table.scheme = Storage::kInfo.scheme;
    table.version = Storage::kInfo.version;
    table.description = Storage::kInfo.description;
    table.connect = connect;
    table.disconnect = destroy<Storage>;
    table.read = read;
    table.list = list;
    table.put = put;
    table.remove = remove;
    table.open_upload = open_upload;
    table.append = append;
    table.finish_upload = finish_upload;
    table.close_upload = destroy<Upload>;
    if constexpr (requires { &Storage::abort_uploads; }) table.abort_uploads = abort_uploads;
    if constexpr (requires { &Storage::copy; }) table.copy = copy;
    return table;
  }

 private:
  using Upload = typename decltype(std::declval<Storage&>().upload(std::string(), 0))::element_type;

  static Storage& self(void* connection) { return *static_cast<Storage*>(connection); }

  template <typename Type>
  static void destroy(void* object) noexcept {
    delete static_cast<Type*>(object);
  }

  static cairn_status connect(const cairn_host* host, const char* bucket, void** connection,
                              cairn_message* message) noexcept {
    return guard(message, [&] { *connection = std::make_unique<Storage>(Host(*host), bucket).release(); });
  }

  static cairn_status read(void* connection, const char* key, uint64_t offset, uint64_t count, void* destination,
                           cairn_object* object, cairn_message* message) noexcept {
    std::optional<Object> found;
    const cairn_status status = guard(message, [&] {
      found = self(connection).read(key, offset, {static_cast<std::byte*>(destination), count});
      if (found) *object = found->abi();
    });
    return status == CAIRN_OK && !found ? cairn_status{CAIRN_NOT_FOUND} : status;
  }

  static cairn_status list(void* connection, const cairn_listing* listing, cairn_message* message) noexcept {
    return guard(message, [&] { self(connection).list(Listing(*listing)); });
  }

  static cairn_status put(void* connection, const char* key, const void* data, uint64_t count, const char* if_version,
                          cairn_message* message) noexcept {
    bool is_written = false;
    const cairn_status status = guard(message, [&] {
      is_written = self(connection)
                       .put(key, {static_cast<const std::byte*>(data), count},
                            if_version != nullptr ? IfVersion(if_version) : std::nullopt);
    });
    return status == CAIRN_OK && !is_written ? cairn_status{CAIRN_CONFLICT} : status;
  }

  static cairn_status remove(void* connection, const char* key, cairn_message* message) noexcept {
    return guard(message, [&] { self(connection).remove(key); });
  }

  static cairn_status open_upload(void* connection, const char* key, uint64_t expected_size, void** upload,
                                  cairn_message* message) noexcept {
    return guard(message, [&] { *upload = self(connection).upload(key, expected_size).release(); });
  }

  static cairn_status append(void* upload, const void* data, uint64_t count, cairn_message* message) noexcept {
    return guard(message, [&] { static_cast<Upload*>(upload)->append({static_cast<const std::byte*>(data), count}); });
  }

  static cairn_status finish_upload(void* upload, cairn_message* message) noexcept {
    return guard(message, [&] { static_cast<Upload*>(upload)->finish(); });
  }

  static cairn_status abort_uploads(void* connection, const char* prefix, cairn_message* message) noexcept {
    return guard(message, [&] { self(connection).abort_uploads(prefix); });
  }

  static cairn_status copy(void* connection, const char* from, const char* to, cairn_message* message) noexcept {
    return guard(message, [&] { self(connection).copy(from, to); });
  }
};

}  // namespace detail

/// The table that stands for a storage class.
template <typename Storage>
inline constexpr cairn_storage kStorageTable = detail::ExportedStorage<Storage>::table();

}  // namespace cairn::plugin

/// Defines the library's one exported function. Use it once, outside any namespace.
#define CAIRN_EXPORT_STORAGE(Storage) \
  extern "C" const cairn_storage* cairn_storage_entry() { return &::cairn::plugin::kStorageTable<Storage>; }
