#include "config/byte_tokenizer.h"

#include <boost/locale/encoding_utf.hpp>
#include <nlohmann/json.hpp>

namespace cairn::trainer {
namespace {

using Json = nlohmann::json;

/// The ByteLevel pre-tokenizer shows a visible Latin-1 byte as itself, and the others as U+0100 onwards.
Json vocabulary() {
  Json tokens;
  unsigned next_stand_in = 0x100;
  for (unsigned byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const char32_t point = visible ? byte : next_stand_in++;
    tokens[boost::locale::conv::utf_to_utf<char>(&point, &point + 1)] = byte;
  }
  return tokens;
}

}  // namespace

std::map<std::string, std::string> byte_tokenizer_files(int64_t max_positions) {
  const Json bytes{{"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}};
  const Json tokenizer{{"version", "1.0"},
                       {"added_tokens", Json::array()},
                       {"pre_tokenizer", bytes},
                       {"decoder", bytes},
                       {"model", {{"type", "BPE"}, {"vocab", vocabulary()}, {"merges", Json::array()}}}};
  const Json config{{"tokenizer_class", "PreTrainedTokenizerFast"},
                    {"model_input_names", {"input_ids", "attention_mask"}},
                    {"model_max_length", max_positions},
                    {"clean_up_tokenization_spaces", false}};
  // No byte ends a text, so without a limit, generation would run past the last position.
  const Json generation{{"max_length", max_positions}};
  return {{"tokenizer.json", tokenizer.dump() + "\n"},
          {"tokenizer_config.json", config.dump(2) + "\n"},
          {"generation_config.json", generation.dump(2) + "\n"}};
}

}  // namespace cairn::trainer
