#include "binding/weights_reader.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "base/user_path.h"
#include "binding/interrupt.h"
#include "binding/python_tensor.h"
#include "checkpoint/side_files.h"
#include "plugin/routing_store.h"
#include "repository/resolve.h"
#include "state/lookup.h"

namespace cairn::python {
namespace {

/// An empty `wanted` means the only one.
std::string choose_model(const Checkpoint& checkpoint, const std::string& wanted) {
  const std::vector<std::string> models = models_with_weights(checkpoint.catalog());
  const std::string path = checkpoint.path().string();
  if (models.empty()) fail(Kind::usage, "{} has no weights", path);
  if (wanted.empty() && models.size() == 1) return models[0];
  if (wanted.empty()) fail(Kind::usage, "{} has the models {}. Choose one with model=NAME.", path, join(models));
  if (std::ranges::count(models, wanted) == 0)
    fail(Kind::usage, "{} has no model '{}'. {}", path, wanted, suggestion(wanted, models));
  return wanted;
}

const std::string& exported_name(const TensorInfo& tensor) {
  return tensor.export_name.empty() ? tensor.name : tensor.export_name;
}

class WeightsReader {
 public:
  WeightsReader() = default;
  WeightsReader(const WeightsReader&) = delete;
  WeightsReader& operator=(const WeightsReader&) = delete;
  // As in Session, whoever has not called close() cannot wait for the threads that read.
  ~WeightsReader() { std::ignore = source_.release(); }

  void interrupt() { interrupt_.set(); }

  void open(const nb::bytes& place, const std::string& model) {
    const std::string path = from_bytes(place);
    const WithoutGil waiting;
    source_ = std::make_unique<Source>(place_path(path));
    model_ = choose_model(source_->checkpoint, model);
  }

  void close() {
    const WithoutGil waiting;
    source_.reset();
  }

  nb::list tensors() const {
    const Catalog& catalog = source_->checkpoint.catalog();
    nb::list tensors;
    for (size_t index = 0; index < catalog.size(); ++index) {
      const TensorInfo& tensor = catalog[index];
      if (tensor.model != model_ || !is_model_state(tensor.role)) continue;
      tensors.append(
          nb::make_tuple(exported_name(tensor), catalog.untied(index), dtype_name(tensor.dtype), tensor.shape));
    }
    return tensors;
  }

  void read(const nb::dict& addresses) {
    // Ctrl-C is noticed only between batches.
    constexpr uint64_t kBatchBytes = uint64_t{1} << 30;
    const Catalog& catalog = source_->checkpoint.catalog();
    std::vector<std::vector<Request>> batches;
    uint64_t bytes = kBatchBytes;
    for (const auto [key, address] : addresses) {
      const auto index = nb::cast<size_t>(key);
      if (bytes >= kBatchBytes) {
        batches.emplace_back();
        bytes = 0;
      }
      batches.back().push_back({index, Slice::whole(catalog[index].shape), to_address(address)});
      bytes += catalog[index].bytes();
    }
    const WithoutGil waiting;
    Reader& reader = source_->checkpoint.reader();
    reader.with_deferred_checks([&] {
      for (std::vector<Request>& batch : batches) {
        interrupt_.throw_if_set();
        reader.read(std::move(batch));
      }
    });
  }

  nb::dict files() {
    std::vector<Attachment> attachments;
    {
      const WithoutGil waiting;
      attachments = read_side_files(source_->checkpoint);
    }
    nb::dict files;
    for (const auto& [model, name, contents] : attachments) {
      if (model == model_) files[to_bytes(name)] = to_bytes(contents);
    }
    return files;
  }

 private:
  struct Source {
    explicit Source(const Path& place) : checkpoint(store, plugins, resolve_checkpoint(store, place)) {}

    PluginPath plugins{{}};
    RoutingStore store{plugins};
    Checkpoint checkpoint;
  };

  Interrupt interrupt_;
  std::unique_ptr<Source> source_;
  std::string model_;
};

}  // namespace

void bind_weights_reader(nb::module_& module) {
  nb::class_<WeightsReader>(module, "WeightsReader")
      .def(nb::init<>())
      .def("interrupt", &WeightsReader::interrupt)
      .def("open", &WeightsReader::open)
      .def("close", &WeightsReader::close)
      .def("tensors", &WeightsReader::tensors)
      .def("read", &WeightsReader::read)
      .def("files", &WeightsReader::files);
}

}  // namespace cairn::python
