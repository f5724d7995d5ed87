#pragma once

namespace cairn {

/// If stderr is a terminal, colours the log's warnings and errors, and has each line of the log erase the line that
/// it starts on. That line may be a LiveLine, of this process or of another rank.
void adapt_log_to_terminal();

}  // namespace cairn
