#include "hf_export/weights_name.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "cairn/inner_path.hpp"
#include "cairn/model_files.hpp"
#include "cairn/plugin/error.hpp"
#include "json/json.h"

namespace cairn::plugin::hf_export {
namespace {

/// The first for each dtype is the one that Cairn writes. "f16" is not here, since in kl-f16 it is no dtype.
constexpr auto kDtypeWords = std::to_array<NamedDtype>({{kFloat16, "fp16"},
                                                        {kFloat16, "float16"},
                                                        {kBfloat16, "bf16"},
                                                        {kBfloat16, "bfloat16"},
                                                        {kFloat32, "fp32"},
                                                        {kFloat32, "float32"}});

bool names_another_dtype(std::string word, Dtype dtype) {
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  const auto* const named = std::ranges::find(kDtypeWords, word, &NamedDtype::name);
  return named != kDtypeWords.end() && named->dtype != dtype;
}

std::string with_true_dtype(const std::string& name, Dtype dtype) {
  std::string result;
  for (size_t start = 0; start < name.size();) {
    const size_t end = std::min(name.find_first_of("._- ", start), name.size());
    const std::string word = name.substr(start, end - start);
    result += names_another_dtype(word, dtype) ? std::ranges::find(kDtypeWords, dtype, &NamedDtype::dtype)->name : word;
    result += name.substr(end, 1);
    start = end + 1;
  }
  return result;
}

}  // namespace

WeightsName::WeightsName(std::string_view file) {
  const std::optional<UsualName> usual = parse_usual_name(file);
  is_usual_ = usual && usual->kind != UsualName::Kind::shard;
  if (usual && is_usual_) {
    stem_ = usual->stem;
    variant_ = usual->variant;
  } else {
    stem_ = file.substr(0, file.rfind(".safetensors"));
  }
  may_be_sharded_ = is_usual_ ? stem_ != "adapter_model" : is_weights_index(file);
}

std::optional<WeightsName> WeightsName::decode(std::string_view attachment) {
  std::string file;
  try {
    walk_json(attachment, kWeightsNameAttachment, [&](const JsonPath& at, const JsonValue& value) {
      if (at.size() == 1 && at[0] == "weights") file = value.text;
    });
  } catch (const Error&) {
    return std::nullopt;
  }
  const bool is_plain = file.size() <= kMaxNameSize && stays_inside(file) && file.find('/') == std::string::npos;
  return is_plain && is_safetensors_or_index(file) ? std::optional(WeightsName(file)) : std::nullopt;
}

std::string WeightsName::encode() const {
  return json_file({{"weights", json_string(!is_usual_ && may_be_sharded_ ? index_file() : single_file())}});
}

std::string WeightsName::index_file() const { return UsualName{stem_, variant_, UsualName::Kind::index}.file(); }

WeightsName WeightsName::after_cast_to(Dtype dtype) const {
  WeightsName name = *this;
  name.stem_ = with_true_dtype(stem_, dtype);
  name.variant_ = names_another_dtype(variant_, dtype) ? "" : with_true_dtype(variant_, dtype);
  return name;
}

}  // namespace cairn::plugin::hf_export
