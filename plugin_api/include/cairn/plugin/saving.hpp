// What plan, save and finalize are given. Each is valid for the length of its call.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "cairn/plugin/catalog.hpp"
#include "cairn/plugin/files.hpp"

namespace cairn::plugin {

/// One slice that a rank will write.
struct Item {
  uint64_t tensor = 0;  ///< an index into the catalog
  Dtype dtype{};        ///< the host casts to this
  Slice slice;
  std::string label;  ///< handed back in `save`; usually the item's file

  static Item whole(const Catalog& catalog, uint64_t tensor) {
    return {tensor, catalog[tensor].dtype, Slice::whole(shape_of(catalog[tensor])), {}};
  }

  uint64_t byte_count() const { return static_cast<uint64_t>(slice.count()) * element_size(dtype); }
};

class Plan {
 public:
  explicit Plan(const cairn_plan& plan) : plan_(&plan) {}

  uint32_t rank() const { return plan_->rank; }
  Catalog catalog() const { return Catalog(*plan_->catalog); }

  void add(const Item& item) const {
    const cairn_item added{sizeof(cairn_item), item.dtype, item.tensor, item.slice.abi(), item.label.c_str()};
    detail::call(plan_->add, plan_->context, &added);
  }

 private:
  const cairn_plan* plan_;
};

/// Some of an item's bytes, which go back to the host with this object.
class Loan {
 public:
  Loan(const cairn_save& save, uint64_t item, uint64_t offset, uint64_t count) : save_(&save), count_(count) {
    detail::call(save.acquire, save.context, item, offset, count, &data_);
  }
  Loan(Loan&& other) noexcept : save_(std::exchange(other.save_, nullptr)), data_(other.data_), count_(other.count_) {}
  Loan& operator=(Loan&&) = delete;
  ~Loan() {
    if (save_ != nullptr) save_->release(save_->context, data_);
  }

  Bytes bytes() const { return {static_cast<const char*>(data_), count_}; }

 private:
  const cairn_save* save_;
  const void* data_ = nullptr;
  uint64_t count_;
};

class Save {
 public:
  explicit Save(const cairn_save& save) : save_(&save) {}

  uint32_t rank() const { return save_->rank; }
  Catalog catalog() const { return Catalog(*save_->catalog); }
  Sink sink() const { return Sink(*save_->sink); }
  const cairn_save& abi() const { return *save_; }

  uint64_t item_count() const { return save_->item_count; }

  Item item(uint64_t index) const {
    const cairn_item& item = *save_->items[index];
    return {item.tensor, item.dtype, Slice::from_abi(item.slice, catalog()[item.tensor].dimensions),
            item.label == nullptr ? "" : item.label};
  }

  /// `offset` and `count` are multiples of the item's element size.
  Loan acquire(uint64_t item, uint64_t offset, uint64_t count) const { return {*save_, item, offset, count}; }

  /// Passes all of an item to consume(Bytes), in order and a few MiB at a time.
  template <typename Consume>
  void for_each_piece(uint64_t index, Consume consume) const {
    constexpr uint64_t kStep = uint64_t{8} << 20;
    const cairn_item& item = *save_->items[index];
    const uint64_t total = static_cast<uint64_t>(item.slice.end - item.slice.begin) * element_size(item.dtype);
    for (uint64_t offset = 0; offset < total; offset += kStep) {
      const Loan loan = acquire(index, offset, std::min(kStep, total - offset));
      consume(loan.bytes());
    }
  }

  /// A few bytes for `finalize`.
  void set_result(Bytes result) const { detail::call(save_->set_result, save_->context, result.data(), result.size()); }

 private:
  const cairn_save* save_;
};

using Attachment = cairn_attachment;
using AttachmentList = std::span<const Attachment* const>;

inline Bytes contents_of(const Attachment& attachment) {
  return {static_cast<const char*>(attachment.data), attachment.count};
}

class Finalize {
 public:
  explicit Finalize(const cairn_finalize& finalize) : finalize_(&finalize) {}

  Catalog catalog() const { return Catalog(*finalize_->catalog); }
  Sink sink() const { return Sink(*finalize_->sink); }

  Bytes result(uint32_t rank) const {
    return {static_cast<const char*>(finalize_->results[rank].data), finalize_->results[rank].count};
  }

  AttachmentList attachments() const { return {finalize_->attachments, finalize_->attachment_count}; }

 private:
  const cairn_finalize* finalize_;
};

}  // namespace cairn::plugin
