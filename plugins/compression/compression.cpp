#include "compression/compression.h"

#include <algorithm>
#include <array>
#include <utility>

#include "encoding/kept_ends.h"
#include "planes/planes.h"
#include "zstd/seekable_zstd.h"

namespace cairn::plugin {
namespace {

std::unique_ptr<Encoder> create_planes(Host host, const Save& save, const PlainFile& file, const std::string& stored,
                                       int level) {
  planes::Contents contents{file.model, {planes::Region::of_bytes(file.header_size)}};
  for (const Entry& entry : file.entries) contents.regions.push_back({entry.key, entry.dtype, entry.shape});
  return planes::encoder(host, plain_encoder(save.sink(), stored, 0), std::move(contents), Base::of(host, save), level);
}

struct Compression {
  std::string_view name;
  const char* suffix;
  std::unique_ptr<Encoder> (*create)(Host, const Save&, const PlainFile&, const std::string& stored, int level);
  std::unique_ptr<Decoder> (*open)(Host, const Source&, const std::string& stored);
};

// A reader tries them in this order. The plain file comes first, as it is the one that transformers loads.
constexpr std::array<Compression, 3> kCompressions{{
    {"none", "",
     [](Host, const Save& save, const PlainFile& file, const std::string&, int) {
       return create_plain_file(save, file);
     },
     [](Host, const Source& source, const std::string& stored) { return plain_decoder(source, stored); }},
    {"zstd", ".zst",
     [](Host host, const Save& save, const PlainFile&, const std::string& stored, int level) {
       return zstd_encoder(host, plain_encoder(save.sink(), stored, 0), level);
     },
     [](Host host, const Source& source, const std::string& stored) {
       return zstd_decoder(host, plain_decoder(source, stored));
     }},
    {"planes", ".planes", create_planes,
     [](Host host, const Source& source, const std::string& stored) {
       return planes::decoder(host, with_ends_kept(plain_decoder(source, stored)), Base::of(host, source));
     }},
}};

const Compression* compression_of(const Source& source, const std::string& plain) {
  for (const Compression& compression : kCompressions) {
    if (source.find(plain + compression.suffix)) return &compression;
  }
  return nullptr;
}

}  // namespace

CreateFile compressed_files(Host host, std::string_view compression, int level) {
  const auto* chosen = std::ranges::find(kCompressions, compression, &Compression::name);
  if (chosen == kCompressions.end()) {
    throw Error(CAIRN_INVALID, "there is no compression '" + std::string(compression) + "'; see `cairn plugins list`");
  }
  return [=](const Save& save, const PlainFile& file) {
    return chosen->create(host, save, file, file.name + chosen->suffix, level);
  };
}

std::optional<std::string> plain_name(const std::string& stored) {
  for (const Compression& compression : kCompressions) {
    const std::string_view suffix = compression.suffix;
    if (stored.ends_with(std::string(".safetensors").append(suffix))) {
      return stored.substr(0, stored.size() - suffix.size());
    }
  }
  return std::nullopt;
}

bool has_tensor_file(const Source& source, const std::string& plain) {
  return compression_of(source, plain) != nullptr;
}

std::unique_ptr<Decoder> open_tensor_file(Host host, const Source& source, const std::string& plain) {
  const Compression* compression = compression_of(source, plain);
  return compression == nullptr ? nullptr : compression->open(host, source, plain + compression->suffix);
}

}  // namespace cairn::plugin
