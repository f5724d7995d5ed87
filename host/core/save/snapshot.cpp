#include "save/snapshot.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "state/cast.h"

namespace cairn {
namespace {

/// Tasks of about equal size, whether the tensors are few and huge or many and tiny.
std::vector<std::vector<Plan::Move>> cut_into_tasks(const std::vector<Plan::Move>& moves) {
  constexpr int64_t kTaskElements = 1 << 20;
  std::vector<std::vector<Plan::Move>> tasks;
  int64_t room = 0;
  for (size_t move = 0; move < moves.size(); ++move) {
    for (int64_t done = 0; done < moves[move].count;) {
      if (room == 0) {
        tasks.emplace_back();
        room = kTaskElements;
      }
      const int64_t count = std::min(room, moves[move].count - done);
      tasks.back().push_back(MovePart{move, done, count}.of(moves));
      done += count;
      room -= count;
    }
  }
  return tasks;
}

/// Several threads may wait at once, each through a copy of its own.
void await(const std::shared_future<void>& future) {
  if (future.valid()) std::shared_future(future).get();
}

}  // namespace

Snapshot::Snapshot(Group& group, const Plan& plan, const std::vector<LocalTensor>& tensors, const Terms& terms,
                   StagingArea& area)
    : group_(group), plan_(plan), terms_(terms), area_(area) {
  tensors_.emplace(plan, tensors, area.bounce);
  layout_ = lay_out_staging(plan, *tensors_, terms.mode, terms.staging_limit);
  area.stop_preparing();
  if (area.leftovers.places != layout_.places) area.leftovers = {};
  area.pages.reserve(layout_.size, tensors_->devices());
}

void Snapshot::take() {
  agree_on_live_reads();
  gather_items(group_, plan_, layout_.staged, pack_that_keeps_failure(),
               [&](size_t /*range*/, const Plan::Move& move) { return staged(move.item, move.to); });

  const bool overlaps = terms_.mode == SaveMode::overlap && !holds_training_;
  // The ranks learn of a failure here from finish(), which spares every save a collective.
  run_and_keep_failure([&] {
    std::vector<Plan::Move> now;
    std::vector<Plan::Move> later;
    for (const Plan::Move& move : moves_to_stage())
      (overlaps && tensors_->constant_until_update(move.local) ? later : now).push_back(move);
    stage(now);
    if (!overlaps) return;
    hold_devices();
    tensors_->watch_for_changes();
    stage_during_next_step(later);
  });
  all_staged_ = std::async(std::launch::deferred, [this] { wait_until_staged(); });
}

Snapshot::~Snapshot() {
  if (all_staged_.valid()) all_staged_.wait();
}

std::vector<Plan::Move> Snapshot::moves_to_stage() {
  std::vector<Plan::Move> moves = moves_within(plan_.copies, layout_.staged);
  // The area has leftovers again only once this snapshot has succeeded.
  const ConstantWeights earlier = std::exchange(area_.leftovers, {}).weights;
  if (!terms_.frozen_is_constant || terms_.mode == SaveMode::sync) return moves;
  constant_weights_ = ConstantWeights(plan_, *tensors_);
  const auto changed = constant_weights_.changed_since(earlier);
  if (!changed) {
    std::erase_if(moves, [&](const Plan::Move& move) { return constant_weights_.is_as_in(earlier, move.local); });
  } else if (!std::exchange(area_.has_warned_of_change, true)) {
    log::warning(
        "{} is frozen, but has been written to or replaced, so this save copies all frozen weights again. Not every "
        "change is noticed, so remove frozen_is_constant unless this was the only one.",
        plan_.declarations[*changed].info.title());
  }
  return moves;
}

void Snapshot::agree_on_live_reads() {
  const bool reads_live = layout_.live_bytes > 0;
  const bool waits_for_all = terms_.mode == SaveMode::sync || terms_.read_again;
  live_reader_.emplace(plan_, *tensors_, reads_live && waits_for_all ? UINT64_MAX : layout_.live_bytes);
  std::array<uint64_t, 3> counts{reads_live, layout_.live_gathered, layout_.live_changing};
  if (terms_.mode == SaveMode::sync || terms_.staging_limit > 0) group_.sum(counts);
  const auto [reading, gathering, changes_in_step] = counts;
  reads_live_ = reading > 0;
  gathers_live_ = gathering > 0;
  holds_training_ =
      terms_.mode == SaveMode::overlap ? gathering + changes_in_step > 0 : reads_live_ || terms_.mode == SaveMode::sync;
}

void Snapshot::run_and_keep_failure(const std::function<void()>& work) {
  try {
    if (!failure_) work();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

Pack Snapshot::pack_that_keeps_failure() {
  return [this](const Plan::Move& move, std::byte* buffer) {
    run_and_keep_failure([&] { tensors_->pack(move, buffer); });
  };
}

std::byte* Snapshot::staged(size_t item, int64_t element) const {
  const StagingLayout::Place& place = layout_.places[item];
  return area_.pages.data() + place.offset + ((element - place.first) * element_size(plan_.items[item].dtype));
}

void Snapshot::stage(const std::vector<Plan::Move>& moves) {
  const std::vector<std::vector<Plan::Move>> tasks = cut_into_tasks(moves);
  ThreadPool::compute().for_each(tasks.size(), [&](size_t task) {
    for (const Plan::Move& move : tasks[task]) tensors_->start_packing(move, staged(move.item, move.to));
  });
}

void Snapshot::stage_during_next_step(const std::vector<Plan::Move>& moves) {
  std::map<std::shared_ptr<Device>, std::vector<PacedCopies::Copy>> by_device;
  std::vector<Plan::Move> by_host;
  for (const Plan::Move& move : moves) {
    if (const std::shared_ptr<Device> device = tensors_->copier_of(move)) {
      const std::span host(staged(move.item, move.to), move.count * element_size(move.dtype));
      by_device[device].push_back({host, tensors_->elements(move).get()});
    } else {
      by_host.push_back(move);
    }
  }
  for (auto& [device, copies] : by_device) paced_.emplace_back(device, std::move(copies));
  // A small state is copied in less time than that, and the next update may be that close too.
  constexpr uint64_t kSmallState = uint64_t{16} << 20;
  if (layout_.size > kSmallState) head_start_ends_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  overlapped_ = area_.overlap.submit([this, by_host = std::move(by_host)] {
    let_training_go_first();
    stage(by_host);
  });
}

void Snapshot::let_training_go_first() const { std::this_thread::sleep_until(head_start_ends_); }

bool Snapshot::can_finish_at_once() const {
  return !reads_live_ && tensors_->devices().empty() &&
         (!overlapped_.valid() || overlapped_.wait_for(std::chrono::seconds(0)) == std::future_status::ready);
}

void Snapshot::wait_until_staged() const {
  std::vector<std::shared_future<void>> tasks;
  if (overlapped_.valid()) tasks.push_back(overlapped_);
  for (const PacedCopies& copies : paced_) tasks.push_back(copies.queued());
  // A task's failure is raised last, when nothing is writing to the staging area any more.
  for (const std::shared_future<void>& task : tasks) task.wait();
  for (const std::shared_ptr<Device>& device : tensors_->devices()) device->wait();
  for (const std::shared_future<void>& task : tasks) task.get();
}

void Snapshot::hold_devices() const {
  for (const std::shared_ptr<Device>& device : tensors_->devices()) device->hold_training();
}

void Snapshot::finish() {
  if (!std::exchange(is_finished_, true)) {
    try {
      release_tensors();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }
  if (failure_) std::rethrow_exception(failure_);
}

void Snapshot::release_tensors() {
  if (reads_live_) live_reader_->serve(group_, pack_that_keeps_failure(), gathers_live_);
  if (failure_) std::rethrow_exception(failure_);
  for (PacedCopies& copies : paced_) copies.queue_the_rest();
  await(overlapped_);
  hold_devices();
  if (const auto changed = tensors_->release()) {
    fail(Kind::usage,
         "{} changed before before_update() was called. Call that ahead of every change to weights or optimizer "
         "state, or use mode = \"async\".",
         *changed);
  }
  if (terms_.frozen_is_constant) area_.leftovers = {layout_.places, std::move(constant_weights_)};
}

std::shared_ptr<const std::byte> Snapshot::acquire(size_t item, uint64_t offset, uint64_t count) {
  live_reader_->throw_if_revoked();
  const uint64_t size = element_size(plan_.items[item].dtype);
  const auto begin = static_cast<int64_t>(offset / size);
  const auto end = static_cast<int64_t>((offset + count) / size);
  const int64_t cut = std::clamp(layout_.places[item].first, begin, end);
  if (cut == end) return live_reader_->acquire({item, begin, end}, {});
  await(all_staged_);
  if (cut == begin) return {std::shared_ptr<void>(), staged(item, begin)};
  return live_reader_->acquire({item, begin, cut}, {staged(item, cut), (end - cut) * size});
}

}  // namespace cairn
