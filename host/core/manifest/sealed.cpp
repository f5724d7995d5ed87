#include "manifest/sealed.h"

#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/json.h"

namespace cairn {
namespace {

constexpr std::string_view kLineEnd = ",\n";

std::string line_start(std::string_view name) { return fmt::format("\"{}\": ", name); }

std::string checksum_line(std::string_view rest) {
  return fmt::format("{{{}\"{}\"{}", line_start("checksum"), to_hex(checksum(rest)), kLineEnd);
}

}  // namespace

std::string seal(int format, const std::vector<SealedMember>& members) {
  std::string rest = line_start("format") + std::to_string(format);
  for (const auto& [name, json] : members) rest.append(kLineEnd).append(line_start(name)).append(json);
  rest += "}\n";
  return checksum_line(rest) + rest;
}

void unseal(std::string_view text, const Path& path, int newest_format,
            const std::function<void(std::string_view members)>& decode) {
  std::string_view rest = text.substr(text.find('\n') + 1);
  if (!text.starts_with(checksum_line(rest))) {
    fail(Kind::damaged, "{} is damaged: it does not match its checksum", path.string());
  }
  int64_t format = 0;
  decode_file(path, [&] { format = integer_from_json(parse_json(take_member(rest, "format")), 1); });
  if (format > newest_format) {
    fail(Kind::failed, "{} has format version {}, and this Cairn reads up to {}. Use a newer Cairn.", path.string(),
         format, newest_format);
  }
  decode_file(path, [&] { decode(rest); });
}

std::string_view take_member(std::string_view& lines, std::string_view name) {
  const std::string start = line_start(name);
  const size_t end = lines.find(kLineEnd);
  if (!lines.starts_with(start) || end == std::string_view::npos) fail(Kind::damaged, "it lacks the line '{}'", name);
  return std::exchange(lines, lines.substr(end + kLineEnd.size())).substr(start.size(), end - start.size());
}

}  // namespace cairn
