#include "save/snapshot.h"

#include <utility>

#include "base/checksum.h"
#include "base/thread_pool.h"
#include "group/together.h"
#include "save/gather.h"
#include "state/cast.h"

namespace cairn {
namespace {

/// An update that goes around the version counter, as SGD's does, changes nearly every element, so a
/// few samples show it.
uint64_t fingerprint(const Memory& memory, const std::byte* bytes, uint64_t size) {
  constexpr uint64_t kSamples = 8;
  const uint64_t length = std::min<uint64_t>(size, 64);
  uint64_t result = memory.version();
  for (uint64_t i = 0; i < kSamples; ++i) {
    result = checksum(bytes + ((size - length) / (kSamples - 1) * i), length, result);
  }
  return result;
}

}  // namespace

Snapshot::Snapshot(Group& group, const Plan& plan, const std::vector<LocalTensor>& tensors, SaveMode mode,
                   Pages& staging)
    : plan_(plan) {
  together(group, [&] {
    map_sources(tensors);
    lay_out(mode, staging);
  });
  gather_items(
      group, plan, [&](const Plan::Move& move, std::byte* buffer) { pack(move, buffer); },
      [&](const Plan::Move& move) { return staged(move); });

  std::vector<const Plan::Move*> now;
  std::vector<const Plan::Move*> later;
  for (const Plan::Move& move : plan.copies) {
    if (lent_[move.item] != nullptr) continue;
    const bool late = mode == SaveMode::overlap && tensors[move.local].steady;
    (late ? later : now).push_back(&move);
    Source& source = sources_[move.local];
    if (late && !source.fingerprint) source.fingerprint = fingerprint(*source.memory, source.bytes.get(), source.size);
  }
  copy(now);
  if (mode == SaveMode::sync) return;
  for (Source& source : sources_) {
    if (!source.fingerprint) source = {};
  }
  if (!later.empty()) overlapped_ = std::async(std::launch::async, [this, later = std::move(later)] { copy(later); });
}

Snapshot::~Snapshot() {
  if (overlapped_.valid()) overlapped_.wait();
}

void Snapshot::map_sources(const std::vector<LocalTensor>& tensors) {
  const Mesh& mesh = plan_.view->catalog().mesh();
  sources_.resize(tensors.size());
  const auto map = [&](const std::vector<Plan::Move>& moves) {
    for (const Plan::Move& move : moves) {
      if (sources_[move.local].memory) continue;
      const LocalTensor& tensor = tensors[move.local];
      const int64_t count = tensor.rule.slice_of(tensor.info.shape, mesh, plan_.view->rank()).count();
      sources_[move.local] = {tensor.memory, tensor.memory->read(), count * element_size(tensor.info.dtype)};
    }
  };
  map(plan_.copies);
  for (const Plan::Route& route : plan_.sends) map(route.moves);
}

void Snapshot::lay_out(SaveMode mode, Pages& staging) {
  const std::vector<Item>& items = plan_.items;
  lent_.resize(items.size());
  for (const Plan::Move& move : plan_.copies) {
    if (mode == SaveMode::sync && move.count == items[move.item].slice.count()) lent_[move.item] = &move;
  }
  const auto room = [&](size_t item) { return lent_[item] != nullptr ? 0 : round_up(items[item].bytes(), 64); };
  uint64_t total = 0;
  for (size_t item = 0; item < items.size(); ++item) total += room(item);
  staging.reserve(total);
  std::byte* next = staging.data();
  for (size_t item = 0; item < items.size(); ++item) {
    staged_.push_back(next);
    next += room(item);
  }
}

void Snapshot::pack(const Plan::Move& move, std::byte* destination) const {
  const Dtype dtype = plan_.declarations[move.local].info.dtype;
  cast(sources_[move.local].bytes.get() + (move.from * element_size(dtype)), dtype, destination, move.dtype,
       move.count);
}

std::byte* Snapshot::staged(const Plan::Move& move) const {
  return staged_[move.item] + (move.to * element_size(move.dtype));
}

void Snapshot::copy(const std::vector<const Plan::Move*>& moves) const {
  // Tasks of about equal size, whether the tensors are few and huge or many and tiny.
  constexpr int64_t kTaskElements = 1 << 20;
  std::vector<std::vector<Plan::Move>> tasks;
  int64_t room = 0;
  for (const Plan::Move* move : moves) {
    for (int64_t done = 0; done < move->count;) {
      if (room == 0) {
        tasks.emplace_back();
        room = kTaskElements;
      }
      const int64_t count = std::min(room, move->count - done);
      tasks.back().push_back({move->local, move->from + done, move->item, move->to + done, count, move->dtype});
      done += count;
      room -= count;
    }
  }
  ThreadPool::compute().for_each(tasks.size(), [&](size_t task) {
    for (const Plan::Move& move : tasks[task]) pack(move, staged(move));
  });
}

std::optional<std::string> Snapshot::finish_overlap() {
  if (overlapped_.valid()) std::shared_future(overlapped_).get();
  std::optional<std::string> changed;
  for (size_t local = 0; local < sources_.size(); ++local) {
    const Source source = std::exchange(sources_[local], {});
    if (!changed && source.fingerprint &&
        source.fingerprint != fingerprint(*source.memory, source.bytes.get(), source.size)) {
      changed = plan_.declarations[local].info.title();
    }
  }
  return changed;
}

std::shared_ptr<const std::byte> Snapshot::acquire(size_t item, uint64_t offset, uint64_t count) {
  if (lent_[item] == nullptr) {
    if (overlapped_.valid()) std::shared_future(overlapped_).get();
    return {std::shared_ptr<void>(), staged_[item] + offset};
  }
  Plan::Move move = *lent_[item];
  const uint64_t size = element_size(move.dtype);
  move.from += static_cast<int64_t>(offset / size);
  move.count = static_cast<int64_t>(count / size);
  const std::shared_ptr<const std::byte>& bytes = sources_[move.local].bytes;
  if (plan_.declarations[move.local].info.dtype == move.dtype) return {bytes, bytes.get() + (move.from * size)};
  const auto converted = std::make_shared<std::vector<std::byte>>(count);
  pack(move, converted->data());
  return {converted, converted->data()};
}

}  // namespace cairn
