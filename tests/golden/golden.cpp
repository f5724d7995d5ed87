#include "golden/golden.h"

#include <fmt/format.h>

#include <boost/crc.hpp>
#include <sstream>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "store/file_system.h"

namespace cairn::test {

std::string digest_of(const TensorInfo& tensor, std::span<const std::byte> bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return fmt::format("{}{} {:08x}", dtype_name(tensor.dtype), format_shape(tensor.shape), crc.checksum());
}

Digests digests_in(const Path& checkpoint) {
  PluginPath plugins;
  Checkpoint opened(FileSystem::local(), plugins, checkpoint);
  Digests digests;
  for (size_t index = 0; index < opened.catalog().size(); ++index) {
    const TensorInfo& tensor = opened.catalog()[index];
    if (tensor.tied()) continue;
    std::vector<std::byte> bytes(tensor.bytes());
    opened.reader().read({{index, Slice::whole(tensor.shape), bytes.data()}});
    digests[tensor.key()] = digest_of(tensor, bytes);
  }
  return digests;
}

Golden::Golden(const std::string& version) {
  std::filesystem::copy(Path(CAIRN_SOURCE_DIR) / "tests/golden" / version, path(),
                        std::filesystem::copy_options::recursive);
}

Digests Golden::expected(const std::string& checkpoint) const {
  Digests digests;
  std::istringstream lines(read_file(path() / "expected.txt"));
  for (std::string folder, key, digest; std::getline(lines >> folder >> key >> std::ws, digest);) {
    if (folder == checkpoint) digests[key] = digest;
  }
  if (digests.empty()) throw std::logic_error("expected.txt has nothing for " + checkpoint);
  return digests;
}

}  // namespace cairn::test
