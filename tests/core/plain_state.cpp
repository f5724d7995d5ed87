#include "core/plain_state.h"

#include <algorithm>
#include <set>

#include "conformance/pattern.h"
#include "state/cast.h"

namespace cairn::test {
namespace {

class PlainMemory final : public Memory {
 public:
  explicit PlainMemory(PlainState::Tensor& tensor) : tensor_(tensor) {}

  std::shared_ptr<const std::byte> read() const override { return {std::shared_ptr<void>(), tensor_.bytes.data()}; }
  uint64_t version() const override { return 0; }

  std::byte* begin_write(Dtype dtype) override {
    dtype_ = dtype;
    incoming_.resize(tensor_.slice.count() * element_size(dtype));
    return incoming_.data();
  }

  void end_write() override {
    if (incoming_.empty()) return;
    cast(incoming_.data(), dtype_, tensor_.bytes.data(), tensor_.declaration.info.dtype, tensor_.slice.count());
  }

 private:
  PlainState::Tensor& tensor_;
  Dtype dtype_{};
  std::vector<std::byte> incoming_;
};

std::vector<std::byte> pattern(const PlainState::Tensor& tensor) {
  return pattern_of(tensor.declaration.info, tensor.slice, tensor.declaration.info.dtype);
}

}  // namespace

PlainState::Tensor& PlainState::add(const TensorInfo& info, const Placement& placement) {
  const Rule rule = Rule::of(placement, info, mesh_);
  const Slice slice = rule.slice_of(info.shape, mesh_, rank_);
  return tensors.emplace_back(
      Tensor{{info, rule}, slice, std::vector<std::byte>(slice.count() * element_size(info.dtype))});
}

void PlainState::fill() {
  for (Tensor& tensor : tensors) tensor.bytes = pattern(tensor);
}

std::vector<std::string> PlainState::wrong() const {
  std::vector<std::string> titles;
  for (const Tensor& tensor : tensors) {
    if (tensor.bytes != pattern(tensor)) titles.push_back(tensor.declaration.info.title());
  }
  return titles;
}

std::vector<std::string> PlainState::models() const {
  std::set<std::string> models;
  for (const Tensor& tensor : tensors) models.insert(tensor.declaration.info.model);
  return {models.begin(), models.end()};
}

std::vector<Attachment> PlainState::attachments() const {
  std::vector<Attachment> attachments;
  for (const std::string& model : models()) attachments.push_back({model, "config.json", R"({"model_type": "plain"})"});
  return attachments;
}

LocalState PlainState::capture(const std::vector<std::string>& names) {
  LocalState state;
  for (Tensor& tensor : tensors) {
    if (!names.empty() && std::ranges::count(names, tensor.declaration.info.model) == 0) continue;
    state.tensors.push_back({tensor.declaration, std::make_shared<PlainMemory>(tensor), true});
  }
  return state;
}

Restore PlainState::prepare(const std::vector<std::string>& names, const Stored& stored) {
  return restore_of(capture(names), stored.mode);
}

Restore restore_of(LocalState state, LoadMode mode) {
  Restore restore{.tensors = std::move(state.tensors), .apply = [] {}};
  if (mode == LoadMode::weights) {
    std::erase_if(restore.tensors, [](const LocalTensor& tensor) { return !is_model_state(tensor.info.role); });
  }
  return restore;
}

Stream stream_of(const std::string& id, const std::string& plugin, const Every& every) {
  return {.id = id, .plugin = plugin, .every = every};
}

}  // namespace cairn::test
