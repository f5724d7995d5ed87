// Copying files to other ranks while they are written, so that no disk has to read them back.
#pragma once

#include "group/all_ranks.h"
#include "store/folder_writer.h"

namespace cairn {

/// The names of the files that one rank would send and take, by the rank at the other end. Both ends must list them in
/// the same order. A file need not be written after all.
struct MirrorRoutes {
  std::map<int, std::vector<std::string>> outgoing;
  std::map<int, std::vector<std::string>> incoming;
};

/// Writes a rank's files, and hands their pieces to the function that it is given.
using WriteFiles = std::function<void(const OnPiece&, const Cancelled&)>;

/// Runs `write` as run_on_all_ranks() does. Meanwhile it sends the pieces along their routes, and stores those that
/// arrive in `folder`. `write` is held up whenever the network or another rank's disk lags a few chunks behind. Gives
/// what ArrivingFiles::finish() does. Collective.
std::vector<FileRecord> write_and_mirror(Group& group, double timeout, Store& store, const Path& folder,
                                         const MirrorRoutes& routes, const WriteFiles& write);

}  // namespace cairn
