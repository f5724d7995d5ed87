#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace cairn::trainer {

/// The files of a Hugging Face tokenizer whose token ids are the text's UTF-8 bytes.
std::map<std::string, std::string> byte_tokenizer_files(int64_t max_positions);

}  // namespace cairn::trainer
