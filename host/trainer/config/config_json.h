#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "config/table.h"
#include "store/store.h"

namespace cairn::trainer {

/// A model folder's config.json, read strictly: all that is wrong with it is a usage error. As in transformers, a key
/// that is absent or null has its default. A key may reach into an object, as in "rope_parameters/rope_theta".
class ConfigJson {
 public:
  using Json = nlohmann::json;

  /// Where a model folder, any checkpoint or a stream's newest has it, if it has one.
  static std::filesystem::path file_of(Store& store, const std::filesystem::path& folder);

  ConfigJson(Store& store, const std::filesystem::path& folder);

  const Json& json() const { return json_; }

  Json find(const std::string& key, const Json& fallback = nullptr) const;
  int64_t size(const std::string& key, int64_t fallback) const;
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
