// What the commands need of another program's checkpoint, where no run says what it tracks. Each takes the reader's
// contents, unless it is given those that a manifest has kept.
#pragma once

#include "foreign/contents.h"

namespace cairn {

/// A row for each thing at the top of the checkpoint but its weights: its key, and its value or what it is.
std::vector<std::pair<std::string, std::string>> summarize_contents(Reader& reader, std::string_view kept = {});

/// Has the reader present optimizer state that is stored by its parameters' names as ordinary slots. State that is
/// stored by position stays as it is.
void name_optimizer_state(Reader& reader, std::string_view kept = {});

}  // namespace cairn
