#include "config/name_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/url.h"
#include "base/user_path.h"
#include "config/names.h"

namespace cairn {
namespace {

const std::vector<std::string> kCounters{"step", "epoch", "epoch_step", "episode"};

/// Some literal text, and the field after it, which the last piece lacks.
struct Piece {
  std::string text;
  std::string field;
  int width = 0;
};

std::vector<Piece> parse(const std::string& pattern, const std::vector<std::string>& fields) {
  std::vector<Piece> pieces;
  for (size_t at = 0;;) {
    const size_t open = pattern.find_first_of("{}", at);
    Piece& piece = pieces.emplace_back(Piece{pattern.substr(at, open - at)});
    if (open == std::string::npos) return pieces;
    const size_t close = pattern.find('}', open);
    if (close == std::string::npos || close == open) fail(Kind::usage, "has a brace without its partner");
    const std::vector<std::string> parts = split(pattern.substr(open + 1, close - open - 1), ':');
    piece.field = parts[0];
    if (std::ranges::count(fields, piece.field) == 0) {
      fail(Kind::usage, "has the unknown field {{{}}}. {}", piece.field, suggestion(piece.field, fields));
    }
    if (parts.size() > 1) {
      const int64_t width = parts.size() == 2 ? parse_integer(parts[1]).value_or(-1) : -1;
      if (width < 0 || width > 20) {
        fail(Kind::usage, "has a bad width. To pad a number with zeros, write {{step:06}}.");
      }
      piece.width = static_cast<int>(width);
    }
    at = close + 1;
  }
}

/// Taken as it stands, "/scratch/$USER" would make a folder that nobody looks in.
void refuse_shell_variable(const std::string& folder) {
  for (size_t at = 0; (at = folder.find('$', at)) != std::string::npos;) {
    const char next = folder[++at];
    if (next != '{' && (next < 'A' || next > 'Z')) continue;
    fail(Kind::usage, "has a shell variable, which Cairn does not expand. Use ~ or {{user}}, or write the path out.");
  }
}

std::filesystem::path fill_in_folder(const std::string& folder_template, const Config& config,
                                     const std::string& host = {}) {
  refuse_shell_variable(folder_template);
  const std::map<std::string, std::string> values{
      {"user", user_name()}, {"experiment", config.experiment}, {"trial", config.trial}, {"host", host}};
  std::vector<std::string> fields{"user", "experiment", "trial"};
  if (!host.empty()) fields.emplace_back("host");
  std::string folder;
  for (const auto& [text, field, width] : parse(folder_template, fields)) {
    folder += text;
    if (field.empty()) continue;
    if (values.at(field).empty()) fail(Kind::usage, "uses {{{0}}}, so run.{0} must be set", field);
    folder += values.at(field);
  }
  if (const auto problem = place_problem(folder)) fail(Kind::usage, "{}", *problem);
  if (is_url(folder)) return normal_path(folder);
  std::filesystem::path path = expand_home(folder);
  if (path.native().starts_with('~'))
    fail(Kind::usage, "starts with a ~ that is not this user's home. Write the path out.");
  return path;
}

}  // namespace

std::string checkpoint_name(const std::string& pattern, const Progress& progress) {
  const std::map<std::string, int64_t> counters{{"step", progress.step},
                                                {"epoch", progress.epoch},
                                                {"epoch_step", progress.epoch_step},
                                                {"episode", progress.episode}};
  std::string name;
  for (const auto& [text, field, width] : parse(pattern, kCounters)) {
    name += text;
    if (!field.empty()) name += fmt::format("{:0{}}", counters.at(field), width);
  }
  return name;
}

void check_name_template(const std::string& pattern, const Every& every) {
  // The longest that it can become must leave room for a hidden prefix, within a filesystem's 255 bytes.
  const std::string example = checkpoint_name(pattern, {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX});
  const std::string damaged = "." + std::string(kDamagedMark);
  if (!is_inner_name(example) || example.starts_with('.') || example.find('/') != std::string::npos ||
      example == "latest" || example == "best" || example.find(damaged) != std::string::npos || example.size() > 160) {
    fail(Kind::usage,
         "must make a folder name of up to 160 bytes, counting 19 for each number: not 'latest' or 'best', and without "
         "'/', '{}' or a leading '.'",
         damaged);
  }
  std::set<std::string> fields;
  for (const Piece& piece : parse(pattern, kCounters)) {
    if (!fields.empty() && !piece.field.empty() && piece.text.find_first_not_of("0123456789") == std::string::npos) {
      fail(Kind::usage, "runs two numbers together, so that 1 and 11 read as 11 and 1 do. Put a '-' between them.");
    }
    fields.insert(piece.field);
  }
  if (fields.contains("step") || (fields.contains("epoch") && fields.contains("epoch_step"))) return;
  const auto refuse = [](std::string_view missing) {
    fail(Kind::usage, "would give two scheduled saves the same name. Add {{{}}} to it.", missing);
  };
  if (every.steps > 0 || every.seconds > 0 || every.overhead > 0) refuse("step");
  if (every.epochs > 0 && !fields.contains("epoch")) refuse("epoch");
  if (every.episodes > 0 && !fields.contains("episode")) refuse("episode");
}

std::filesystem::path run_folder_of(const Config& config) { return fill_in_folder(config.dir, config); }

std::filesystem::path parent_folder_of(const Stream& stream, const Config& config) {
  return fill_in_folder(stream.dir.empty() ? config.dir : stream.dir, config);
}

std::filesystem::path local_folder_of(const Stream& stream, const Config& config, const std::string& host) {
  if (const auto problem = url_problem(stream.local.dir)) fail(Kind::usage, "{}", *problem);
  return normal_path(fill_in_folder(stream.local.dir, config, host));
}

}  // namespace cairn
