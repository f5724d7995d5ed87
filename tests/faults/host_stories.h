// The things that happen to a run with a local stream.
#pragma once

#include "faults/story.h"

namespace cairn::test {

struct HostStory {
  std::string name;
  Scene scene;  ///< of the act
  std::function<Story()> make;
  std::string lost;  ///< the hosts that were wiped before the act, whose copies it makes again
};

inline std::ostream& operator<<(std::ostream& out, const HostStory& story) {
  return out << story.name << "_" << story.scene;
}

/// Makes the hosts' folders, and saves step 1.
HostStory first_run_on_hosts(const Scene& scene);
/// Saves three steps. The last two send their copies as they write them, and the last shares the reference's files.
HostStory sending_while_writing(Scene scene);
/// Resumes at step 3, which only the hosts have, saves and prunes. Beside a durable stream, it then cleans up.
HostStory second_run_on_hosts(const Scene& scene);
/// The same for two steps, with on_error = "continue" in the local stream.
HostStory going_on_on_hosts(const Scene& scene);
/// Starts where a second run was killed, with its checkpoint committed on one host and prepared on the others.
HostStory rolling_forward(const Scene& scene);
/// Starts on `hosts_now`, after the scene's last host has been wiped, and makes its copies again.
HostStory remaking_copies(const Scene& scene, const std::string& hosts_now);

}  // namespace cairn::test
