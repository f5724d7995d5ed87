#include "cairn/resumable_sampler.h"

#include <torch/serialize/archive.h>

#include "base/fail.h"
#include "data/sample_cursor.h"

namespace cairn {

ResumableSampler::ResumableSampler(size_t size, const SamplerOptions& options)
    : cursor_(std::make_shared<SampleCursor>(static_cast<int64_t>(size), options)) {}

int64_t ResumableSampler::epoch() const { return cursor_->position().epoch; }

void ResumableSampler::set_epoch(int64_t epoch) { cursor_->move_to({.epoch = epoch}); }

bool ResumableSampler::ends_epoch() const { return cursor_->position().sample == cursor_->size(); }

void ResumableSampler::open(const torch::data::FullDataLoaderOptions& options, int64_t epoch) {
  if (options.workers > 1 && !options.enforce_ordering) {
    fail(Kind::usage,
         "the data loader's workers may deliver batches out of order, so a resume could repeat some and skip others. "
         "Leave its enforce_ordering on.");
  }
  if (options.batch_size == 0) fail(Kind::usage, "the data loader needs a batch_size of at least 1");
  cursor_->plan_pass(epoch, static_cast<int64_t>(options.batch_size), options.drop_last);
}

void ResumableSampler::reset(std::optional<size_t> new_size) {
  if (!new_size && cursor_->start_pass()) return;
  fail(Kind::usage,
       "a ResumableSampler must see which batches the loop takes. Give it to make_data_loader, and loop over "
       "sampler.batches(*loader, epoch), not over the loader itself.");
}

void ResumableSampler::check_opened() {
  // The loader has started the pass by now, if this is its sampler.
  if (!cursor_->start_pass()) return;
  fail(Kind::usage, "batches() was given a data loader that has another sampler. Pass this one to make_data_loader.");
}

std::optional<std::vector<size_t>> ResumableSampler::next(size_t /*batch_size*/) { return cursor_->next_batch(); }

void ResumableSampler::note_taken(int64_t batches) { cursor_->note_taken(batches); }

void ResumableSampler::note_end() { cursor_->end_pass(); }

void ResumableSampler::save(torch::serialize::OutputArchive& archive) const {
  archive.write("epoch", c10::IValue(cursor_->position().epoch));
  archive.write("sample", c10::IValue(cursor_->position().sample));
}

void ResumableSampler::load(torch::serialize::InputArchive& archive) {
  c10::IValue epoch;
  c10::IValue sample;
  archive.read("epoch", epoch);
  archive.read("sample", sample);
  cursor_->resume_at({epoch.toInt(), sample.toInt()});
}

}  // namespace cairn
