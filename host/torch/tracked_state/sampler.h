#pragma once

#include "adapter/describer.h"

namespace cairn {

class SampleCursor;

/// Describes a ResumableSampler's position.
Describe describe_sampler(const std::shared_ptr<SampleCursor>& cursor);

}  // namespace cairn
