#include "config/config_json.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/json_limits.hpp"
#include "checkpoint/host_files.h"
#include "manifest/markers.h"
#include "repository/resolve.h"
#include "store/links.h"
#include "store/source_path.h"

namespace cairn::trainer {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::string read_file(Store& store, const fs::path& file) {
  const auto refuse = [&](std::string_view cause) {
    fail(Kind::usage, "cannot read {}: {}. model.from needs a complete Hugging Face model folder.", file.string(),
         cause);
  };
  const Store::Status status = store.status(file, Store::Links::follow);
  if (status.type == Store::Type::none) {
    refuse(exists(store, file) ? "it is a link to a file that is gone" : "there is no such file");
  }
  if (status.type != Store::Type::file) refuse("it is not a readable file");
  refuse_link_outside(file.parent_path(), file.filename());
  try {
    return read_text(store, file, kMaxJsonSize);
  } catch (const Error& error) {
    fail(Kind::usage, "{}", error.what());
  }
}

Json read_object(Store& store, const fs::path& file) {
  const std::string text = read_file(store, file);
  if (const auto problem = encoding_problem(text)) fail(Kind::usage, "{} {}", file.string(), *problem);
  if (const auto excess = json_excess(text)) fail(Kind::usage, "{} {}", file.string(), *excess);
  std::string cause = "it is another kind of value";
  try {
    if (Json json = Json::parse(text); json.is_object()) return json;
  } catch (const Json::exception& error) {
    cause = error.what();
    cause.erase(0, cause.find("] ") + 2);  // the library's number for it
  }
  fail(Kind::usage, "{} is not a valid JSON object: {}", file.string(), cause);
}

}  // namespace

fs::path ConfigJson::file_of(Store& store, const fs::path& source) {
  constexpr const char* kName = "config.json";
  if (is_folder(store, source) && exists(store, source / kName) && !is_unfinished(store, source)) return source / kName;
  const fs::path checkpoint = split_source(store, resolve_checkpoint(store, source)).folder;
  const std::string attached = attachment_file({kModelName, kName});
  if (!exists(store, checkpoint / attached)) return checkpoint / kName;
  refuse_link_outside(checkpoint, attached);
  return checkpoint / attached;
}

ConfigJson::ConfigJson(Store& store, const fs::path& source)
    : file_(file_of(store, source)), json_(read_object(store, file_)) {}

bool ConfigJson::is_null(const std::string& key) const {
  const Json::json_pointer pointer("/" + key);
  return json_.contains(pointer) && json_[pointer].is_null();
}

Json ConfigJson::find(const std::string& key, const Json& fallback) const {
  const Json::json_pointer pointer("/" + key);
  return json_.contains(pointer) && !json_[pointer].is_null() ? json_[pointer] : fallback;
}

int64_t ConfigJson::integer(const std::string& key, int64_t fallback, int64_t least, int64_t most) const {
  const Json value = find(key, fallback);
  const std::optional<int64_t> whole = value.is_number() ? whole_number(value) : std::nullopt;
  if (!whole || *whole < least || *whole > most) {
    reject(key, fmt::format("must be a whole number from {} to {}", least, most));
  }
  return *whole;
}

double ConfigJson::number(const std::string& key, double fallback, double most) const {
  const Json value = find(key, fallback);
  if (!value.is_number() || value < 0 || value > most) {
    reject(key, most == Table::kAnyNumber ? "must be a number, and not negative"
                                          : fmt::format("must be a number from 0 to {}", most));
  }
  return value;
}

bool ConfigJson::flag(const std::string& key, bool fallback) const {
  const Json value = find(key, fallback);
  if (!value.is_boolean()) reject(key, "must be true or false");
  return value;
}

void ConfigJson::require(const std::string& key, const Json& supported, const std::string& what) const {
  const Json value = find(key);
  if (value.is_null() || std::find(supported.begin(), supported.end(), value) != supported.end()) return;
  reject(key, fmt::format("is an unsupported {}. The trainer has only {}.", what, supported.dump()));
}

void ConfigJson::reject(const std::string& key, const std::string& problem) const {
  fail(Kind::usage, "{}: {} = {} {}", file_.string(), key, find(key).dump(), problem);
}

}  // namespace cairn::trainer
