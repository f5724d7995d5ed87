#include "job.h"

#include "base/fail.h"

namespace cairn::trainer {

Job Job::load(const std::filesystem::path& config_file, const std::vector<std::string>& overrides,
              std::optional<int64_t> stop_after) {
  const Table root = Table::load(config_file, overrides);
  TrainConfig config = read_train_config(root);
  Datasets data = open_datasets(config, root);
  return {.config = std::move(config), .data = std::move(data), .stop_after = stop_after};
}

void Job::check_world_size(int world_size) const {
  if (world_size <= config.data.batch_size) return;
  fail(Kind::usage, "{} ranks cannot share a batch of {}. Raise data.batch_size, or use fewer ranks.", world_size,
       config.data.batch_size);
}

}  // namespace cairn::trainer
