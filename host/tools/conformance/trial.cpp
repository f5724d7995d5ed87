#include "conformance/trial.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "conformance/pattern.h"
#include "convert/every_rank.h"

namespace cairn {

Plugin Subject::create() const {
  return Plugin(library, options, [](const std::string& option) { return "--option " + option; });
}

Trial::Trial(const Subject& subject, Store& store, Path folder, std::shared_ptr<const Catalog> catalog)
    : library_(subject.library), folder_(std::move(folder)), catalog_(std::move(catalog)) {
  Plugin plugin = subject.create();
  std::vector<Attachment> attachments;
  for (const std::string& model : catalog_->models()) attachments.push_back({model, "config.json", "{}"});
  write_as_every_rank(
      store, folder_, plugin, catalog_,
      [&](const std::vector<Item>& items) { return std::make_unique<PatternItems>(*catalog_, items); }, attachments,
      manifest_);
  if (manifest_.catalog->size() == 0) fail(Kind::failed, "it plans no tensor at all");
}

void Trial::read_back(Store& store, const Mesh& mesh) const {
  if (!library_->readable()) return;
  const FolderReader files(store, folder_, manifest_.files);
  for (int rank = 0; rank < mesh.size(); ++rank) {
    Reader reader(library_, files, manifest_.catalog);
    read_as_rank(reader, mesh, rank);
  }
}

void Trial::read_as_rank(Reader& reader, const Mesh& mesh, int rank) const {
  constexpr size_t kGuard = 16;
  constexpr std::byte kUnwritten{0xa5};
  const Catalog& stored = *manifest_.catalog;
  std::vector<std::vector<std::byte>> buffers;
  std::vector<Request> requests;
  for (size_t tensor = 0; tensor < stored.size(); ++tensor) {
    const TensorInfo& info = stored[tensor];
    if (info.tied()) continue;
    Rule rule{.flat = Placement::Flat{}};
    if (!info.shape.empty()) rule.split = static_cast<int>(tensor % info.shape.size());
    const Slice slice = rule.slice_of(info.shape, mesh, rank);
    buffers.emplace_back((slice.count() * element_size(info.dtype)) + kGuard, kUnwritten);
    requests.push_back({tensor, slice, buffers.back().data()});
  }
  reader.read(requests);
  for (size_t i = 0; i < requests.size(); ++i) {
    const TensorInfo& info = stored[requests[i].tensor];
    const TensorInfo& original = (*catalog_)[catalog_->find(info.model, info.key()).value()];
    const std::vector<std::byte> expected = pattern_of(original, requests[i].slice, info.dtype);
    const std::span<const std::byte> buffer = buffers[i];
    if (!std::ranges::equal(buffer.first(expected.size()), expected)) {
      fail(Kind::failed, "{} {} came back wrong", info.title(), format_shape(info.shape));
    }
    if (std::ranges::count(buffer.last(kGuard), kUnwritten) != kGuard) {
      fail(Kind::failed, "it wrote beyond the end of a request for {}", info.title());
    }
  }
}

}  // namespace cairn
