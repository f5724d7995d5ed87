#include "tracked_state/sampler.h"

#include "data/sample_cursor.h"

namespace cairn {

Describe describe_sampler(const std::shared_ptr<SampleCursor>& cursor) {
  return [cursor](Describer& describer) {
    describer.setting("size", cursor->size());
    describer.setting("shuffle", cursor->options().shuffle);
    describer.setting("seed", cursor->options().seed);
    const auto position = std::make_shared<SampleCursor::Position>(cursor->trained());
    describer.value("epoch", position->epoch, Scope::global);
    describer.value("sample", position->sample, Scope::global);
    Description& description = describer.description();
    if (!description.loading()) return;
    // The restorer is added in any case, since it keeps `position` alive for the load to write to.
    const bool is_stored = description.stored->values.contains(describer.values().key("sample"));
    description.restorers.emplace_back([cursor, position, is_stored] {
      if (is_stored) cursor->resume_at(*position);
    });
  };
}

}  // namespace cairn
