#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "config/model_config.h"
#include "config/table.h"
#include "store/store.h"

namespace cairn::trainer {

/// A model folder's config.json, read strictly: all that is wrong with it is a usage error. As in transformers, a key
/// that is absent or null has its default. A key may reach into an object, as in "rope_parameters/rope_theta".
class ConfigJson {
 public:
  using Json = nlohmann::json;

  /// Where a model folder, a file of weights, any checkpoint or a stream's newest has it, if it has one.
  static std::filesystem::path file_of(Store& store, const std::filesystem::path& source);

  ConfigJson(Store& store, const std::filesystem::path& source);

  const Json& json() const { return json_; }

  /// Whether the key is there and null. For a few keys, that is not the same as leaving them out.
  bool is_null(const std::string& key) const;
  Json find(const std::string& key, const Json& fallback = nullptr) const;
  int64_t size(const std::string& key, int64_t fallback) const { return integer(key, fallback, 1, kLargestDimension); }
  int64_t integer(const std::string& key, int64_t fallback, int64_t least, int64_t most) const;
  double number(const std::string& key, double fallback, double most = Table::kAnyNumber) const;
  bool flag(const std::string& key, bool fallback) const;

  /// Refuses a value that is none of `supported`.
  void require(const std::string& key, const Json& supported, const std::string& what) const;
  [[noreturn]] void reject(const std::string& key, const std::string& problem) const;

 private:
  std::filesystem::path file_;
  Json json_;
};

}  // namespace cairn::trainer
