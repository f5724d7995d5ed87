#include "conformance/checks.h"

#include <algorithm>
#include <atomic>

#include "base/fail.h"
#include "base/text.h"
#include "conformance/faulty_storage.h"
#include "conformance/pattern.h"
#include "offline/every_rank.h"
#include "plugin/reader.h"

namespace cairn {
namespace {

using SharedLibrary = std::shared_ptr<const Library>;

/// Places weights as a job on that mesh would: stages take turns, matrices are split, and Adam's state is sharded.
std::shared_ptr<const Catalog> place(const std::vector<TensorInfo>& weights, const Mesh& mesh) {
  std::vector<RankList> stages(mesh.pipeline);
  for (int rank = 0; rank < mesh.size(); ++rank) stages[mesh.coordinates(rank).pipeline].push_back(rank);
  std::vector<Catalog::Entry> entries;
  for (size_t i = 0; i < weights.size(); ++i) {
    TensorInfo info = weights[i];
    const auto stage = static_cast<Catalog::RankSet>(i % stages.size());
    Rule rule;
    if (!info.shape.empty()) rule.split = static_cast<int>(i % info.shape.size());
    entries.push_back({info, {{rule, stage}}});
    if (info.tied() || info.role != Role::weight) continue;
    info.role = Role::slot;
    info.slot = "exp_avg";
    rule.flat = Placement::Flat{};
    entries.push_back({info, {{rule, stage}}});
  }
  return std::make_shared<Catalog>(mesh, stages, std::move(entries));
}

std::vector<TensorInfo> plain_tensors() {
  return {{.model = "default", .name = "embed.weight", .shape = {50, 12}},
          {.model = "default", .name = "head.weight", .shape = {50, 12}, .tied_to = "embed.weight"},
          {.model = "default", .name = "layer.weight", .dtype = kBfloat16, .shape = {12, 7}},
          {.model = "default", .name = "layer.bias", .shape = {7}},
          {.model = "default", .name = "norm.running_mean", .role = Role::buffer, .shape = {7}}};
}

std::vector<TensorInfo> odd_tensors() {
  std::vector<TensorInfo> tensors{{.model = "actor", .name = "scalar", .shape = {}},
                                  {.model = "actor", .name = "empty", .shape = {3, 0}},
                                  {.model = "actor", .name = "one", .shape = {1}},
                                  {.model = "actor", .name = "deep", .shape = {2, 3, 1, 5, 3}},
                                  {.model = "actor", .name = "../a \"name\"\\ with/é", .shape = {3}},
                                  {.model = "critic", .name = "one", .shape = {1}},
                                  {.model = "critic", .name = "longer than a block", .shape = {601, 503}},
                                  {.model = "critic", .name = "extra", .role = Role::other, .shape = {5}}};
  for (const auto& [dtype, name] : kDtypes) {
    tensors.push_back(
        {.model = "critic", .name = std::string(name), .role = Role::buffer, .dtype = dtype, .shape = {3, 3}});
  }
  return tensors;
}

/// One save, and loads of it.
class Trial {
 public:
  Trial(SharedLibrary library, Storage& storage, Path folder, std::shared_ptr<const Catalog> catalog)
      : library_(std::move(library)), folder_(std::move(folder)), catalog_(std::move(catalog)) {
    Plugin plugin(library_);
    std::vector<Attachment> attachments;
    for (const std::string& model : catalog_->models()) attachments.push_back({model, "config.json", "{}"});
    write_as_every_rank(
        storage, folder_, plugin, catalog_,
        [&](const std::vector<Item>& items) { return std::make_unique<PatternItems>(*catalog_, items); }, attachments,
        manifest_);
    if (manifest_.catalog->size() == 0) fail(Kind::failed, "it plans no tensor at all");
  }

  /// Reads what each rank of `mesh` would, and compares it with what was saved.
  void read_back(Storage& storage, const Mesh& mesh) const {
    if (!library_->readable()) return;
    const FolderReader files(storage, folder_, manifest_.files);
    for (int rank = 0; rank < mesh.size(); ++rank) {
      Reader reader(library_, files, manifest_.catalog);
      read_as_rank(reader, mesh, rank);
    }
  }

 private:
  void read_as_rank(Reader& reader, const Mesh& mesh, int rank) const {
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

  SharedLibrary library_;
  Path folder_;
  std::shared_ptr<const Catalog> catalog_;
  Manifest manifest_;
};

void check_loading(const SharedLibrary& library, const Path& /*scratch*/) {
  const Plugin plugin(library);
  const std::string expected = "libcairn_" + library->name() + ".so";
  if (library->file().filename() != expected) fail(Kind::failed, "the host will look for it as {}", expected);
}

void check_round_trip(const SharedLibrary& library, const Path& scratch) {
  Trial(library, Storage::local(), scratch / "saved", place(plain_tensors(), {})).read_back(Storage::local(), {});
}

void check_meshes(const SharedLibrary& library, const Path& scratch, const std::vector<TensorInfo>& tensors,
                  const std::vector<Mesh>& meshes) {
  for (size_t i = 0; i < meshes.size(); ++i) {
    const std::string writers = count_of(meshes[i].size(), "rank");
    // A plugin's own message cannot say which of the many layouts it failed on.
    std::string stage = "saving on " + writers;
    try {
      const Trial trial(library, Storage::local(), scratch / std::to_string(i), place(tensors, meshes[i]));
      for (const Mesh& mesh : meshes) {
        stage = "saved on " + writers + " and read on " + count_of(mesh.size(), "rank");
        trial.read_back(Storage::local(), mesh);
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", stage, error.what());
    }
  }
}

void check_world_sizes(const SharedLibrary& library, const Path& scratch) {
  check_meshes(
      library, scratch, plain_tensors(),
      {{}, {.data = 2}, {.sharding = 3}, {.tensor = 2, .pipeline = 2}, {.data = 2, .tensor = 3, .sharding = 2}});
}

void check_odd_tensors(const SharedLibrary& library, const Path& scratch) {
  check_meshes(library, scratch, odd_tensors(), {{}, {.tensor = 2, .sharding = 3}});
}

/// Fails the first storage call of `action`, then the second, and so on until there are no more.
void sweep(const std::function<void(Storage&, int attempt)>& action) {
  constexpr const char* kInjected = "an injected I/O error";
  for (int attempt = 0;; ++attempt) {
    std::atomic<int> calls = 0;
    std::string injected;
    FaultyStorage storage([&](std::string_view operation, const Path& path) {
      if (calls++ != attempt) return;
      injected = std::string(operation) + " " + path.filename().string();
      throw Error(Kind::io, kInjected);
    });
    try {
      action(storage, attempt);
    } catch (const Error& error) {
      if (std::string_view(error.what()) != kInjected) throw;
      if (dynamic_cast<const IgnoredFailure*>(&error) == nullptr) continue;
    }
    if (injected.empty()) return;
    fail(Kind::failed, "it reported success after the host had failed to {}", injected);
  }
}

void check_write_errors(const SharedLibrary& library, const Path& scratch) {
  const auto catalog = place(plain_tensors(), {.sharding = 2});
  sweep([&](Storage& storage, int attempt) {
    const Trial trial(library, storage, scratch / std::to_string(attempt), catalog);
  });
}

void check_read_errors(const SharedLibrary& library, const Path& scratch) {
  const Trial trial(library, Storage::local(), scratch / "saved", place(plain_tensors(), {.sharding = 2}));
  sweep([&](Storage& storage, int /*attempt*/) { trial.read_back(storage, {}); });
}

}  // namespace

std::vector<Check> conformance_checks() {
  return {{"loads, and starts with its default options", check_loading},
          {"round trip", check_round_trip},
          {"other world sizes and meshes", check_world_sizes},
          {"odd tensors", check_odd_tensors},
          {"I/O errors while saving", check_write_errors},
          {"I/O errors while loading", check_read_errors}};
}

}  // namespace cairn
