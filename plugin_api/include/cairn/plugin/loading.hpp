// What open and read are given.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "cairn/plugin/catalog.hpp"
#include "cairn/plugin/files.hpp"

namespace cairn::plugin {

/// Valid for the length of `open`, though a reader may keep the source and the catalog.
class Open {
 public:
  explicit Open(const cairn_open& open) : open_(&open) {}

  Source source() const { return Source(*open_->source); }

  /// What was saved. Nothing for a folder with no manifest: call add_tensor for each tensor then.
  std::optional<Catalog> catalog() const {
    if (open_->catalog == nullptr) return std::nullopt;
    return Catalog(*open_->catalog);
  }

  /// The order of the calls gives the tensors' indices.
  void add_tensor(uint32_t role, const std::string& model, const std::string& name, Dtype dtype,
                  const Shape& shape) const {
    Tensor tensor{};
    tensor.size = sizeof tensor;
    tensor.role = role;
    tensor.model = model.c_str();
    tensor.name = tensor.key = name.c_str();
    tensor.slot = "";
    tensor.dtype = dtype;
    tensor.dimensions = static_cast<uint32_t>(shape.size());
    tensor.shape = shape.data();
    tensor.tied_to = CAIRN_NO_TENSOR;
    detail::call(open_->add_tensor, open_->context, &tensor);
  }

  /// Says that `file` in this folder is the attachment `name` of `model`.
  void add_attachment(const std::string& model, const std::string& name, const std::string& file) const {
    detail::call(open_->add_attachment, open_->context, model.c_str(), name.c_str(), file.c_str());
  }

 private:
  const cairn_open* open_;
};

/// An attachment that has no file of its own.
struct EmbeddedAttachment {
  std::string model;
  std::string name;
  std::string contents;
};

using Request = cairn_request;
using Requests = std::span<const Request* const>;

}  // namespace cairn::plugin
