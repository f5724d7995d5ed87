#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cairn/config.h"

namespace cairn {

/// A TOML table that is read strictly. A getter gives nothing for an absent key, and throws a usage
/// error with the file and line for a value of the wrong type or range.
class Table {
 public:
  static constexpr int64_t kAnyInteger = std::numeric_limits<int64_t>::max();
  static constexpr double kAnyNumber = std::numeric_limits<double>::max();

  /// Each override is "KEY=VALUE", with a dotted key and a TOML value or a bare string.
  static Table load(const std::filesystem::path& file, const std::vector<std::string>& overrides = {});
  /// From TOML that a program has generated, so that messages name no file or line.
  static Table parse(const std::string& text, const std::vector<std::string>& overrides = {});

  /// Refuses any key but these, and suggests the near miss. Call it first, so that a mistyped key is
  /// reported as such and not as a missing one.
  void allow(const std::vector<std::string>& keys) const;

  bool has(const std::string& key) const;
  /// In the order in which they were written.
  std::vector<std::string> keys() const;
  /// An absent table is empty. `example` is shown to whoever has written something else there.
  Table table(const std::string& key, const std::string& example = "") const;

  std::optional<bool> flag(const std::string& key) const;
  /// Takes a whole float such as 1e3 too. The limits are inclusive.
  std::optional<int64_t> integer(const std::string& key, int64_t least = -kAnyInteger,
                                 int64_t most = kAnyInteger) const;
  std::optional<double> number(const std::string& key, double least = -kAnyNumber, double most = kAnyNumber) const;
  /// A number, or text such as "10m".
  std::optional<double> seconds(const std::string& key) const;
  std::optional<std::string> text(const std::string& key) const;
  /// An array of strings, or a single one.
  std::vector<std::string> texts(const std::string& key) const;
  /// The index of the choice, whatever its case.
  std::optional<size_t> choice(const std::string& key, const std::vector<std::string>& choices) const;
  /// With a leading ~ expanded. A URL is refused.
  std::optional<std::filesystem::path> path(const std::string& key) const;
  /// The same, but it may be a URL: a run, checkpoint or model folder.
  std::optional<std::filesystem::path> place(const std::string& key) const;
  /// Any scalar.
  std::optional<Value> value(const std::string& key) const;

  /// "FILE:LINE" or "--set ..." of every key at or below this table, by dotted name.
  std::map<std::string, std::string> origins() const;
  /// Throws a usage error: "FILE:LINE: table.key " and then `problem`. The key may be absent.
  [[noreturn]] void reject(const std::string& key, const std::string& problem) const;

 private:
  struct Node;
  explicit Table(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  std::shared_ptr<const Node> node_;
};

}  // namespace cairn
