// The settings that ranks compare at startup. Each is written by its meaning, so "2GB" equals 2000000000.
#pragma once

#include "cairn/config.h"
#include "cairn/layout.h"
#include "group/agreement.h"
#include "plugin/library.h"

namespace cairn {

/// Those that every rank acts on. A difference would hang the job, or give a checkpoint whose parts do not fit.
std::vector<NamedSetting> settings_for_all_ranks(const Config& config, const Mesh& mesh, PluginPath& plugins);

/// Those that only rank 0 acts on. A difference does no harm, but shows that someone's setting has no effect.
std::vector<NamedSetting> settings_for_rank_zero(const Config& config);

}  // namespace cairn
