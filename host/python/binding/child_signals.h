#pragma once

namespace cairn::python {

/// For a forked child of a job that handles signals. From now on, only a SIGTERM from its parent ends it: with the
/// status 0 if `exits_cleanly`, and otherwise by that signal.
void obey_only_parent(bool exits_cleanly);

}  // namespace cairn::python
