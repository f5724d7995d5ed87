#include "s3/read_buffers.h"

#include <vector>

namespace cairn::plugin::s3 {
namespace {

struct Ticket {
  aws_s3_buffer_ticket abi{};
  std::span<std::byte> memory;
  std::vector<std::byte> own;  ///< if nothing was lent
};

struct Pool {
  aws_s3_buffer_pool abi{};
  std::shared_ptr<ReadBuffers> buffers;  ///< shared, since a client shuts down in the background
};

aws_byte_buf claim_ticket(aws_s3_buffer_ticket* ticket) {
  const std::span<std::byte> memory = static_cast<Ticket*>(ticket->impl)->memory;
  return aws_byte_buf_from_empty_array(memory.data(), memory.size());
}

/// Hands an object over to the runtime's reference counting.
template <typename Owned, typename Functions>
auto* counted(std::unique_ptr<Owned> object, Functions& functions) {
  object->abi.vtable = &functions;
  object->abi.impl = object.get();
  aws_ref_count_init(&object->abi.ref_count, object.get(), [](void* unused) { delete static_cast<Owned*>(unused); });
  return &object.release()->abi;
}

}  // namespace

aws_s3_buffer_pool* ReadBuffers::new_pool(aws_allocator* /*allocator*/, aws_s3_buffer_pool_config /*config*/,
                                          void* shared) {
  static aws_s3_buffer_pool_vtable functions{.reserve = reserve, .trim = [](aws_s3_buffer_pool* /*pool*/) {}};
  return counted(std::make_unique<Pool>(Pool{.buffers = *static_cast<std::shared_ptr<ReadBuffers>*>(shared)}),
                 functions);
}

aws_s3_meta_request* ReadBuffers::lend(std::span<std::byte> destination,
                                       const std::function<aws_s3_meta_request*()>& start) {
  const std::scoped_lock lock(mutex_);
  aws_s3_meta_request* const request = start();
  if (request != nullptr) lent_[request] = destination;
  return request;
}

void ReadBuffers::take_back(const aws_s3_meta_request* request) {
  const std::scoped_lock lock(mutex_);
  lent_.erase(request);
}

aws_future_s3_buffer_ticket* ReadBuffers::reserve(aws_s3_buffer_pool* pool, aws_s3_buffer_pool_reserve_meta wanted) {
  static aws_s3_buffer_ticket_vtable functions{.claim = claim_ticket};
  ReadBuffers& self = *static_cast<Pool*>(pool->impl)->buffers;
  auto ticket = std::make_unique<Ticket>();
  std::unique_lock lock(self.mutex_);
  const auto lent = self.lent_.extract(wanted.meta_request);
  lock.unlock();
  if (lent.empty()) ticket->own.resize(wanted.size);
  ticket->memory = lent.empty() ? std::span(ticket->own) : lent.mapped();

  aws_future_s3_buffer_ticket* const future = aws_future_s3_buffer_ticket_new(allocator());
  aws_s3_buffer_ticket* result = counted(std::move(ticket), functions);
  aws_future_s3_buffer_ticket_set_result_by_move(future, &result);
  return future;
}

}  // namespace cairn::plugin::s3
