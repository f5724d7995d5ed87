#include "repository/bucket/probe.h"

#include "base/fail.h"

namespace cairn {

bool honours_conditions(Bucket& bucket, const Path& url) {
  bucket.put(url, "first");
  const std::optional<Bucket::Object> first = bucket.read(url, 0, {});
  if (!first) fail(Kind::io, "{} is not there after it was written", url.string());
  bucket.put(url, "second");
  const bool is_honoured = !bucket.write(url, "if absent", "") && !bucket.write(url, "if unchanged", first->version);
  bucket.remove(url);
  return is_honoured;
}

}  // namespace cairn
