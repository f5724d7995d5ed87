// docs/config.md lists the keys that the code reads, no more and no fewer, with their true types and defaults.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "base/text.h"
#include "config/train_config.h"
#include "support/errors.h"
#include "support/files.h"

namespace cairn::trainer {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

struct Documented {
  std::string type;
  std::string fallback;
};

/// What stands between backticks.
Words code_in(const std::string& text) {
  const Words pieces = split(text, '`');
  Words code;
  for (size_t i = 1; i < pieces.size(); i += 2) code.push_back(pieces[i]);
  return code;
}

/// The rows "| `key` | type | default | meaning |" below the headings "## `[table]`", by dotted name.
std::map<std::string, Documented> read_reference() {
  std::map<std::string, Documented> keys;
  std::string table;
  for (const std::string& line : split(test::read_file(CAIRN_SOURCE_DIR "/docs/config.md"), '\n')) {
    if (line.starts_with("## ")) table = line.starts_with("## `[") ? line.substr(5, line.find(']') - 5) : "";
    if (table.empty() || !line.starts_with("| `")) continue;
    const Words cells = split(line, '|');
    const auto cell = [&](size_t i) { return cells.at(i).substr(1, cells.at(i).size() - 2); };
    EXPECT_TRUE(keys.insert({table + "." + code_in(cells[1]).at(0), {cell(2), cell(3)}}).second) << line;
  }
  return keys;
}

/// The list that ends an error about a key or a word that is none of them.
Words choices_in(const std::string& error) {
  const size_t start = error.find("Choose from: ");
  if (start == std::string::npos) return {};
  std::string list = error.substr(start + 13, error.size() - start - 14);
  std::erase(list, ' ');
  return split(list, ',');
}

template <typename... Fields>
std::string text_of(const Fields&... fields) {
  const auto plain = [](const auto& field) {
    if constexpr (std::is_enum_v<std::remove_cvref_t<decltype(field)>>) {
      return static_cast<int>(field);
    } else {
      return field;
    }
  };
  return fmt::format("{}", std::tuple(plain(fields)...));
}

std::string effect_of(const Config& it) {
  const Stream& stream = it.streams.at(0);
  return text_of(it.seed, it.overwrite, it.handle_signals, it.timeout, it.resume.from, it.resume.mode,
                 it.resume.partial, it.resume.branch, it.resume.divide, it.plugin_dirs.size(), stream.name, stream.mode,
                 stream.priority, stream.on_error, stream.staging_limit, stream.keep.prefer, stream.share,
                 stream.frozen_is_constant, stream.local.copies);
}

std::string effect_of(const TrainConfig& config) {
  const auto& [checkpoints, model, data, train, optimizer, eval] = config;
  return effect_of(checkpoints) +
         text_of(model.architecture, model.layers, model.hidden_size, model.heads, model.vocab_size,
                 model.tie_embeddings, model.rope_theta, model.norm_epsilon, model.attention_dropout, data.format,
                 data.sequence_length, data.batch_size, data.shuffle, data.log_samples, train.strategy, train.precision,
                 train.device, train.deterministic, train.log_every, optimizer.lr, optimizer.warmup_steps,
                 optimizer.beta1, optimizer.beta2, optimizer.epsilon, optimizer.weight_decay, optimizer.max_grad_norm,
                 eval->fraction, eval->every_steps, eval->every_epochs);
}

/// A valid value that is not `value`.
std::string other_than(const std::string& value, const std::string& type) {
  for (const std::string& choice : code_in(type)) {
    if (choice != value) return choice;
  }
  if (type == "boolean") return value == "true" ? "false" : "true";
  if (type == "table") return "{}";
  if (value.starts_with('"')) return "other";
  const double number = std::stod(value);
  if (type == "integer") return fmt::to_string(number == 0 ? 1 : 2 * number);
  return fmt::to_string(number == 0 ? 0.5 : number / 2);
}

class ReferenceTest : public testing::Test {
 protected:
  ReferenceTest() {
    test::write_file(file_, "data.path = 'a'\neval = {}\ncheckpoint.NAME = { plugin = 'a', local.dir = 'a' }\n");
  }

  TrainConfig read(const Words& overrides) const { return read_train_config(Table::load(file_, overrides)); }

  std::string error_of(const std::string& assignment) const {
    return test::usage_error_of([&] { read({assignment}); });
  }

  /// The code names a table's keys when it meets an unknown one.
  void find_keys(const std::string& table, std::set<std::string>& keys) const {
    const std::string error = error_of(table + "zzzzzzzz=[1]");
    const bool names_keys = error.find("unknown key") != std::string::npos;
    for (const std::string& key : table == "checkpoint." ? Words{"NAME"} : names_keys ? choices_in(error) : Words{}) {
      if (!table.empty() && table != "checkpoint.") keys.insert(table + key);
      find_keys(table + key + ".", keys);
    }
  }

  test::TemporaryFolder folder_;
  std::filesystem::path file_ = folder_ / "run.toml";
  std::map<std::string, Documented> reference_ = read_reference();
};

TEST_F(ReferenceTest, ListsExactlyTheKeysThatTheCodeReads) {
  std::set<std::string> read;
  find_keys("", read);
  ASSERT_THAT(read, testing::IsSupersetOf({"run.dir", "checkpoint.NAME.keep.last", "eval.every.steps"}));
  for (const std::string& key : read) EXPECT_TRUE(reference_.contains(key)) << key << " is not documented";
  for (const auto& [key, documented] : reference_) EXPECT_TRUE(read.contains(key)) << key << " is not in the code";
}

TEST_F(ReferenceTest, GivesEachKeysTypeOrItsChoices) {
  // A value that does not have the type, and what the code then asks for.
  const std::map<std::string, std::pair<std::string, std::string>> types{{"boolean", {"[1]", "true or false"}},
                                                                         {"integer", {"[1]", "a whole number"}},
                                                                         {"number", {"[1]", "a number,"}},
                                                                         {"duration", {"[1]", "a number of seconds"}},
                                                                         {"size", {"'big'", "a size"}},
                                                                         {"string", {"[1]", "text in quotes"}},
                                                                         {"path", {"''", "a path"}},
                                                                         {"strings", {"[1]", "a list of texts"}},
                                                                         {"table", {"[1]", "a table"}}};
  for (const auto& [key, documented] : reference_) {
    if (const auto type = types.find(documented.type); type != types.end()) {
      EXPECT_THAT(error_of(key + "=" + type->second.first), HasSubstr(key + " must be " + type->second.second));
      continue;
    }
    Words choices = choices_in(error_of(key + "=zzzzzzzz"));
    for (std::string& choice : choices) choice = fmt::format("`\"{}\"`", choice);
    EXPECT_EQ(join(choices), documented.type) << key;
  }
}

TEST_F(ReferenceTest, GivesDefaultsThatChangeNothingWhenWrittenOut) {
  int checked = 0;
  for (const auto& [key, documented] : reference_) {
    // Defaults in words depend on other keys. Where there are two, the library's comes first.
    const Words values = code_in(documented.fallback);
    if (values.empty()) continue;
    const bool has_two = documented.fallback == "`" + values[0] + "`; trainer: `" + values.back() + "`";
    if (!has_two && documented.fallback != "`" + values[0] + "`") continue;
    ++checked;
    EXPECT_EQ(effect_of(read({key + "=" + values.back()})), effect_of(read({}))) << key;
    EXPECT_EQ(effect_of(Config::load(file_, {key + "=" + values[0]})), effect_of(Config::load(file_))) << key;
    EXPECT_NE(effect_of(read({key + "=" + other_than(values.back(), documented.type)})), effect_of(read({})))
        << "effect_of() does not show " << key;
  }
  EXPECT_GE(checked, 35);
}

}  // namespace
}  // namespace cairn::trainer
