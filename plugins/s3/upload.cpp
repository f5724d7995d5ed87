#include "s3/upload.h"

#include <algorithm>

#include "s3/objects.h"
#include "s3/xml.h"

namespace cairn::plugin::s3 {
namespace {

constexpr uint64_t kMostParts = 10'000;

/// It leaves room for twice the expected size, which is only a guess.
uint64_t part_size_for(uint64_t expected_size) {
  return kPartSize * (1 + (expected_size / (kPartSize * kMostParts / 2)));
}

std::vector<UploadName> find_uploads(Client& client, const std::string& prefix) {
  std::vector<UploadName> uploads;
  std::optional<UploadPage> page;
  do {
    Request request{"ListMultipartUploads", "GET", "", {{"uploads", ""}, {"prefix", prefix}}};
    if (page) {
      request.query.emplace_back("key-marker", page->next->key);
      request.query.emplace_back("upload-id-marker", page->next->id);
    }
    request.is_whole = [&](const Reply& reply) { return (page = parse_uploads(reply.body)).has_value(); };
    client.require_success(client.send(request));
    uploads.insert(uploads.end(), page->uploads.begin(), page->uploads.end());
  } while (page->next);
  return uploads;
}

void abort_upload(Client& client, const UploadName& upload) {
  const Reply reply = client.send({"AbortMultipartUpload", "DELETE", upload.key, {{"uploadId", upload.id}}});
  if (reply.code != "NoSuchUpload") client.require_success(reply);
}

}  // namespace

Upload::Upload(Client& client, std::string key, uint64_t expected_size)
    : client_(client),
      key_(std::move(key)),
      part_size_(part_size_for(expected_size)),
      exchange_(client.start_upload(key_, part_size_)) {}

void Upload::append(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  if (size_ > part_size_ * kMostParts) {
    throw Error(CAIRN_INVALID, "the file needs more than S3's 10,000 parts. Set a max_shard_size of 80 GB or less.");
  }
  if (!bytes.empty() && !exchange_->write(bytes, false)) client_.fail(exchange_->wait());
}

void Upload::finish() {
  exchange_->write({}, true);
  const Reply& reply = exchange_->wait();
  if (!reply.succeeded()) {
    // If the reply to its completion was lost, the upload no longer exists for the retry, but the object does.
    const bool may_be_complete = reply.code == "NoSuchUpload" && exchange_->has_retried_its_completion();
    const auto object = may_be_complete ? read_object(client_, key_, 0, {}) : std::nullopt;
    if (!object || object->bytes != size_) client_.fail(reply);
  }
  if (!exchange_->may_have_left_an_upload()) return;
  try {
    for (const UploadName& upload : find_uploads(client_, key_)) {
      if (upload.key == key_) abort_upload(client_, upload);
    }
  } catch (const Error& error) {
    client_.host().warn("an empty upload of '" + key_ + "' may be left unfinished: " + error.what());
  }
}

void abort_uploads_below(Client& client, const std::string& prefix) {
  std::vector<UploadName> uploads = find_uploads(client, prefix);
  // MinIO takes a prefix for a whole key, and lists the uploads of other keys only when it is given none.
  try {
    if (uploads.empty()) uploads = find_uploads(client, "");
  } catch (const Error& error) {
    client.host().debug(std::string("cannot list the uploads of the whole bucket: ") + error.what());
  }
  for (const UploadName& upload : uploads) {
    if (upload.key.starts_with(prefix)) abort_upload(client, upload);
  }
}

}  // namespace cairn::plugin::s3
