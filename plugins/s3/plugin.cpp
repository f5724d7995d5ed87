// s3://BUCKET/KEY, on AWS or on any server that speaks its protocol.
#include "cairn/storage.hpp"
#include "s3/objects.h"
#include "s3/upload.h"

namespace cairn::plugin::s3 {
namespace {

class S3 {
 public:
  static constexpr StorageInfo kInfo{
      .scheme = "s3",
      .version = CAIRN_VERSION,
      .description = "Amazon S3 and compatible servers, with the AWS tools' endpoint, region and credentials"};

  S3(Host host, const std::string& bucket) : client_(host, find_settings(bucket)) {}

  std::optional<Object> read(const std::string& key, uint64_t offset, std::span<std::byte> destination) {
    return read_object(client_, key, offset, destination);
  }

  void list(const Listing& listing) { list_objects(client_, listing); }

  bool put(const std::string& key, std::span<const std::byte> bytes, const IfVersion& if_version) {
    return put_object(client_, key, bytes, if_version);
  }

  void remove(const std::string& key) { remove_object(client_, key); }

  std::unique_ptr<Upload> upload(const std::string& key, uint64_t expected_size) {
    return std::make_unique<Upload>(client_, key, expected_size);
  }

  void abort_uploads(const std::string& prefix) { abort_uploads_below(client_, prefix); }

  void copy(const std::string& from, const std::string& to) { client_.require_success(client_.copy(from, to)); }

 private:
  Client client_;
};

}  // namespace
}  // namespace cairn::plugin::s3

CAIRN_EXPORT_STORAGE(cairn::plugin::s3::S3)
