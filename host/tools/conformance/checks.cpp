#include "conformance/checks.h"

#include <atomic>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "cairn/small_floats.hpp"
#include "conformance/faulty_file_system.h"
#include "conformance/samples.h"
#include "store/open_source.h"

namespace cairn {
namespace {

void check_loading(const Subject& subject, const Path& /*scratch*/) {
  const Plugin plugin(subject.library);
  const std::string expected = plugin_file_name(subject.library->name());
  if (subject.library->file().filename() != expected) fail(Kind::failed, "the host will look for it as {}", expected);
}

void check_round_trip(const Subject& subject, const Path& scratch) {
  Trial(subject, Store::local(), scratch / "saved", place_on_mesh(plain_tensors(), {})).read_back(Store::local(), {});
}

void check_meshes(const Subject& subject, const Path& scratch, const std::vector<TensorInfo>& tensors,
                  const std::vector<Mesh>& meshes) {
  for (size_t i = 0; i < meshes.size(); ++i) {
    const std::string writers = count_of(meshes[i].size(), "rank");
    // A plugin's own message cannot say which of the many layouts it failed on.
    std::string stage = "saving on " + writers;
    try {
      const Trial trial(subject, Store::local(), scratch / std::to_string(i), place_on_mesh(tensors, meshes[i]));
      for (const Mesh& mesh : meshes) {
        stage = "saved on " + writers + " and read on " + count_of(mesh.size(), "rank");
        trial.read_back(Store::local(), mesh);
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", stage, error.what());
    }
  }
}

void check_world_sizes(const Subject& subject, const Path& scratch) {
  check_meshes(
      subject, scratch, plain_tensors(),
      {{}, {.data = 2}, {.sharding = 3}, {.tensor = 2, .pipeline = 2}, {.data = 2, .tensor = 3, .sharding = 2}});
}

void check_odd_tensors(const Subject& subject, const Path& scratch) {
  std::vector<TensorInfo> tensors = odd_tensors();
  if (subject.library->table().abi_minor < 3) {
    std::erase_if(tensors, [](const TensorInfo& tensor) { return is_later_dtype(tensor.dtype); });
  }
  check_meshes(subject, scratch, tensors, {{}, {.tensor = 2, .sharding = 3}});
}

/// Whether the plugin refuses these tensors when it plans. That is allowed, since a run learns of it at startup.
bool refuses_to_plan(const Subject& subject, const std::vector<TensorInfo>& tensors) {
  try {
    subject.create().plan(CatalogView(place_on_mesh(tensors, {}), 0));
    return false;
  } catch (const Error& error) {
    if (error.kind() != Kind::usage) throw;
    return true;
  }
}

void check_long_names(const Subject& subject, const Path& scratch) {
  // The first size is too long for a file's name, and the second is the longest that the host allows.
  for (const size_t size : {size_t{300}, kMaxNameSize}) {
    const std::vector<TensorInfo> tensors = tensors_with_long_names(size);
    const Path folder = scratch / std::to_string(size);
    make_folders(Store::local(), folder);
    try {
      if (!refuses_to_plan(subject, tensors)) check_meshes(subject, folder, tensors, {{}, {.sharding = 2}});
    } catch (const Error& error) {
      fail(error.kind(), "with keys of up to {} bytes, {}", size, error.what());
    }
  }
}

/// Fails the first storage call of `action`, then the second, and so on until there are no more.
void sweep(const std::function<void(Store&, int attempt)>& action) {
  for (int attempt = 0;; ++attempt) {
    std::atomic<int> calls = 0;
    std::string injected;
    FaultyFileSystem store([&](std::string_view operation, const Path& path) {
      if (calls++ != attempt) return;
      injected = std::string(operation) + " " + path.filename().string();
      throw Error(Kind::io, "an injected I/O error");
    });
    try {
      action(store, attempt);
    } catch (const Error& error) {
      if (injected.empty() || error.kind() != Kind::io) throw;
      if (dynamic_cast<const IgnoredFailure*>(&error) == nullptr) continue;
    }
    if (injected.empty()) return;
    fail(Kind::failed, "it reported success after the host had failed to {}", injected);
  }
}

void check_write_errors(const Subject& subject, const Path& scratch) {
  const auto catalog = place_on_mesh(plain_tensors(), {.sharding = 2});
  sweep([&](Store& store, int attempt) {
    const Trial trial(subject, store, scratch / std::to_string(attempt), catalog);
  });
}

void check_read_errors(const Subject& subject, const Path& scratch) {
  const Trial trial(subject, Store::local(), scratch / "saved", place_on_mesh(plain_tensors(), {.sharding = 2}));
  sweep([&](Store& store, int /*attempt*/) { trial.read_back(store, {}); });
}

/// A plugin that only reads may claim such a source or not, but it can have no tensors to give.
void check_nonsense(const Subject& subject, const Path& scratch) {
  Store& store = Store::local();
  const Path folder = scratch / "source";
  make_folders(store, folder);
  write_text(store, folder / "empty", "");
  write_text(store, folder / "notes.txt", "These are no weights.\n");
  for (const std::string file : {"", "empty", "notes.txt"}) {
    const FolderReader source = open_source(store, {folder, file});
    if (!subject.create().recognizes(source)) continue;
    size_t tensors = 0;
    try {
      tensors = Reader(subject.library, source, nullptr).catalog()->size();
    } catch (const Error& error) {
      if (error.kind() != Kind::usage && error.kind() != Kind::damaged) throw;
    }
    if (tensors > 0) fail(Kind::failed, "it found tensors in {}", file.empty() ? "a folder of notes" : file);
  }
}

constexpr const char* kLoadingCheck = "loads, and starts with its default options";

}  // namespace

std::vector<Check> checks_for_a_plugin_that_only_reads() {
  return {{kLoadingCheck, check_loading},
          {"only reads, so it is tried only on files that are no checkpoints", check_nonsense}};
}

std::vector<Check> conformance_checks() {
  return {{kLoadingCheck, check_loading},
          {"round trip", check_round_trip},
          {"other world sizes and meshes", check_world_sizes},
          {"odd tensors", check_odd_tensors},
          {"long names", check_long_names},
          {"I/O errors while saving", check_write_errors},
          {"I/O errors while loading", check_read_errors}};
}

}  // namespace cairn
