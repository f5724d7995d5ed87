// One rank's training state, as a front end hands it to the core.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cairn/config.h"
#include "state/declaration.h"
#include "state/device.h"

namespace cairn {

/// Small values by "MODEL/NAME". Cairn's own are under "cairn/".
using Values = std::map<std::string, Value>;

/// The values whose keys start with `prefix`, by the rest of their keys.
inline Values values_under(const Values& values, const std::string& prefix) {
  Values found;
  for (auto one = values.lower_bound(prefix); one != values.end() && one->first.starts_with(prefix); ++one)
    found.emplace(one->first.substr(prefix.size()), one->second);
  return found;
}

/// The value that says which folder a run's weights first came from.
inline constexpr const char* kOriginValue = "cairn/origin";

inline std::string origin_in(const Values& values) {
  const auto found = values.find(kOriginValue);
  const auto* origin = found != values.end() ? std::get_if<std::string>(&found->second) : nullptr;
  return origin != nullptr ? *origin : "";
}

/// A rank's part of a tensor, wherever and however it is stored.
class Memory {
 public:
  virtual ~Memory() = default;

  /// The device that read() gives an address on. Null if that is host memory.
  virtual std::shared_ptr<Device> device() const { return nullptr; }
  /// The elements in row-major order: the tensor's own memory if it can be, or else a copy in host memory.
  virtual std::shared_ptr<const std::byte> read() const = 0;
  /// Whether read() gives the tensor's own memory, and so costs nothing.
  virtual bool in_place() const { return true; }
  /// The framework's count of writes to the tensor. Some writes bypass it: see save/torn_check.h.
  virtual uint64_t version() const = 0;
  /// Room for the elements in `dtype`: on device() if that is the tensor's own dtype, and otherwise in host memory.
  /// They reach the tensor by end_write() at the latest.
  virtual std::byte* begin_write(Dtype dtype) = 0;
  virtual void end_write() = 0;
};

struct LocalTensor : Declaration {
  std::shared_ptr<Memory> memory;  ///< null for a tied tensor
  /// Only the optimizer's update changes it, so a save can copy it during the next step.
  bool constant_until_update = false;
};

struct LocalState {
  std::vector<LocalTensor> tensors;
  Values values;
  Values rank_values;
};

struct Attachment {
  std::string model;
  std::string name;
  std::string contents;
};

/// Adds an attachment, in place of any that its model has under that name.
inline void put_attachment(std::vector<Attachment>& attachments, Attachment attachment) {
  std::erase_if(attachments,
                [&](const Attachment& old) { return old.model == attachment.model && old.name == attachment.name; });
  attachments.push_back(std::move(attachment));
}

}  // namespace cairn
