// What the commands need of another program's checkpoint, where no run says what it tracks.
#pragma once

#include "foreign/contents.h"

namespace cairn {

/// A row for each thing at the top of the checkpoint but its weights: its key, and its value or what it is.
std::vector<std::pair<std::string, std::string>> summarize_contents(const Contents& contents);

/// Has the reader present optimizer state that is stored by its parameters' names as ordinary slots. State that is
/// stored by position stays as it is.
void name_optimizer_state(Reader& reader, const Contents& contents);

}  // namespace cairn
