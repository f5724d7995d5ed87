// The form of the host's own records: one JSON object, with a line for a checksum of all that follows, a line for
// the format's version, and a line for each other member. The first two lines keep their form in every version.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/path.h"

namespace cairn {

/// A name, and JSON on one line.
using SealedMember = std::pair<std::string_view, std::string>;

std::string seal(int format, const std::vector<SealedMember>& members);

/// Calls `decode` with the lines after the first two. Throws Kind::damaged if the checksum is wrong or `decode`
/// throws, and Kind::failed for a version beyond `newest_format`.
void unseal(std::string_view text, const Path& path, int newest_format,
            const std::function<void(std::string_view members)>& decode);

/// Takes the first of `lines` off, and gives its JSON. It must be the member `name`, and not the last one.
std::string_view take_member(std::string_view& lines, std::string_view name);

}  // namespace cairn
