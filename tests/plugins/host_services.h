// Gives the plugins' libraries the host's real files and threads, as a loaded plugin has them.
#pragma once

#include <atomic>

#include "plugin/host_table.h"
#include "plugin_api/round_trip.h"
#include "zstd/seekable_zstd.h"

// Here the plugins' names hide the host's, many of which are the same.
namespace cairn::plugin {

using namespace cairn::test;

/// As failure_of, for code that the host would reach through a plugin.
inline std::string failure_in(const std::function<void()>& body) {
  return failure_of(
      [&] { Boundary("library").call([&](cairn_message* message) { return detail::guard(message, body); }); });
}

/// A folder with one file, as the host lends it to a plugin.
struct OneFile {
  explicit OneFile(const std::string& bytes) : folder(Texts{{"file", bytes}}) {}

  std::unique_ptr<Decoder> plain() const { return plain_decoder(Source(*source.abi()), "file"); }
  std::unique_ptr<Decoder> zstd() const { return zstd_decoder(Host(host_table()), plain()); }

  Folder folder;
  std::atomic<int> reads = 0;
  FaultyFileSystem storage{[this](std::string_view operation, const Path&) { reads += operation == "open" ? 1 : 0; }};
  FolderReader files{storage, folder.path()};
  Boundary boundary{"library"};
  SourceTable source{files, boundary};
};

}  // namespace cairn::plugin
