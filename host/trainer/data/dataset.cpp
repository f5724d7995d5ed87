#include "data/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cairn/error.h"

namespace cairn::trainer {
namespace {

TokenFile open_tokens(const std::filesystem::path& path, TokenFormat format, const Table& table) {
  try {
    return {path, format};
  } catch (const Error& error) {
    table.reject("path", fmt::format("cannot be used: {}", error.what()));
  }
}

/// All the samples of `path`, which is the key of that name in `table`.
Dataset open_dataset(const std::filesystem::path& path, const TrainConfig& config, const Table& table) {
  const TokenFile file = open_tokens(path, config.data.format, table);
  if (const int64_t largest = file.largest_id(); largest >= config.model.vocab_size) {
    table.reject("path", fmt::format("({}) has token ids up to {}, beyond the model's vocabulary of {}. Check "
                                     "data.format, and {}.",
                                     path.string(), largest, config.model.vocab_size,
                                     config.model.from.empty() ? "model.vocab_size" : "which tokenizer made the file"));
  }
  const int64_t length = config.data.sequence_length;
  if (file.size() <= length) {
    table.reject("path", fmt::format("({}) is too short: it has {}, and one sample takes {}", path.string(),
                                     count_of(file.size(), "token"), length + 1));
  }
  return {.file = file, .sequence_length = length, .size = (file.size() - 1) / length};
}

/// Takes the held-out samples from the end of `training`.
Dataset hold_out(Dataset& training, double fraction) {
  Dataset held_out = training;
  held_out.size = std::max<int64_t>(1, std::llround(fraction * static_cast<double>(training.size)));
  training.size -= held_out.size;
  held_out.first = training.size;
  return held_out;
}

}  // namespace

std::vector<int64_t> Dataset::read(std::span<const int64_t> samples) const {
  const size_t width = sequence_length + 1;
  std::vector<int64_t> tokens(samples.size() * width);
  for (size_t row = 0; row < samples.size(); ++row) {
    file.read((first + samples[row]) * sequence_length, std::span(tokens).subspan(row * width, width));
  }
  return tokens;
}

Datasets open_datasets(const TrainConfig& config, const Table& root) {
  Datasets data{.training = open_dataset(config.data.path, config, root.table("data"))};
  if (const auto& eval = config.eval) {
    data.held_out = eval->path.empty() ? hold_out(data.training, eval->fraction)
                                       : open_dataset(eval->path, config, root.table("eval"));
    data.held_out->size = std::min(data.held_out->size, eval->max_samples);
  }
  if (data.training.size < config.data.batch_size) {
    root.table("data").reject("path",
                              fmt::format("({}) is too short for one batch: it gives {} of {} tokens to train on, and "
                                          "data.batch_size is {}",
                                          config.data.path.string(), count_of(data.training.size, "sample"),
                                          config.data.sequence_length, config.data.batch_size));
  }
  return data;
}

}  // namespace cairn::trainer
