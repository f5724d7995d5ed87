#include "plugin/routing_store.h"

#include "base/fail.h"
#include "base/url.h"

namespace cairn {

Store& RoutingStore::serving(const Path& path) {
  const std::optional<Url> url = parse_url(path);
  if (!url) return local_.serving(path);
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Bucket>& bucket = buckets_[url->root()];
  if (bucket) return *bucket;
  std::shared_ptr<const StorageLibrary> library = plugins_.load_storage(url->scheme);
  if (!library) {
    fail(Kind::usage, "{} is a URL, and there is no storage plugin for {}://. {} {}", path.string(), url->scheme,
         url->scheme == "s3" ? "This Cairn was built without aws-c-s3, which conda-forge has."
                             : "If its service speaks S3, write s3:// and set AWS_ENDPOINT_URL.",
         plugins_.how_to_find(url->scheme));
  }
  bucket = connect_bucket(std::move(library), path, on_transfer_);
  return *bucket;
}

}  // namespace cairn
