#pragma once

#include <ATen/core/TensorBody.h>

#include <string_view>
#include <unordered_map>

#include "tracking/kept_description.h"

namespace cairn {

/// Gathers an Outline. Whatever is noted or added goes into a signature, which says whether anything has changed.
class Outliner {
 public:
  explicit Outliner(ObjectDescriber& object) : object_(object) {}

  ObjectDescriber& object() { return object_; }

  void note(int64_t number) { signature_.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void note(std::string_view text);
  /// Notes which of the tensors so far has this TensorView::id.
  void note_reference(const void* id);

  /// An undefined tensor is only noted.
  void add(const at::Tensor& tensor);
  /// For what handle_of_count() describes.
  void add_count(const int64_t& count);

  /// Replaces the last signature. Gives nothing if a tensor was not one that can be stored as it is.
  std::optional<Outline> finish(std::string& last_signature);

 private:
  void note(at::IntArrayRef numbers);
  size_t first_with(const void* address);

  ObjectDescriber& object_;
  Outline outline_;
  std::string signature_;
  std::unordered_map<const void*, size_t> firsts_;  ///< by an id or a storage, the first tensor that has it
  bool is_storable_ = true;
};

/// Adds one part of a model to an outline. Empty for a part that has to be described each time.
using OutlinePart = std::function<void(Outliner&)>;

/// Empty if any of the parts is.
MakeOutline outline_of(std::vector<OutlinePart> parts);

}  // namespace cairn
