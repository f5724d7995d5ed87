#include "torch_files/contents.h"

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <charconv>
#include <cmath>
#include <set>

#include "cairn/limits.hpp"
#include "json/json.h"
#include "torch_files/torch_types.h"

namespace cairn::plugin::torch_files {
namespace {

void append_base64(std::string& json, std::string_view bytes) {
  namespace iterators = boost::archive::iterators;
  using Digits = iterators::base64_from_binary<iterators::transform_width<std::string_view::const_iterator, 6, 8>>;
  const size_t padding = (3 - (bytes.size() % 3)) % 3;
  json += '"';
  json.append(Digits(bytes.begin()), Digits(bytes.end())).append(padding, '=');
  json += '"';
}

void append_number(std::string& json, double number) {
  if (std::isnan(number)) {
    json += R"({"float":"nan"})";
  } else if (std::isinf(number)) {
    json += number > 0 ? R"({"float":"inf"})" : R"({"float":"-inf"})";
  } else {
    std::array<char, 32> buffer{};
    const std::string_view text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
    json.append(text).append(text.find_first_of(".e") == std::string_view::npos ? ".0" : "");
  }
}

class ContentsWriter {
 public:
  explicit ContentsWriter(const std::map<Place, TensorName>& weights) : weights_(weights) {}

  Contents run(const Saved& saved) {
    write(*saved.root);
    if (!has_more_than_weights_ && !weights_.empty()) json_.clear();
    return {std::move(tensors_), std::move(json_), warning(saved.path)};
  }

 private:
  /// The host builds a tree of the contents, which must stay within its limits and take little memory.
  std::optional<std::string_view> too_large(const Value& value) const {
    constexpr size_t kDeepest = (kMaxJsonDepth / 3) - 2;
    constexpr size_t kMostPlainItems = 100'000;
    if (value.kind != Kind::sequence && value.kind != Kind::dict) return std::nullopt;
    if (place_.size() >= kDeepest) return "list or dict that lies too deep";
    const auto is_tensor = [](const Value* item) { return item->tensor != nullptr; };
    const auto has_tensor = [&](const Value* item) {
      return is_tensor(item) || std::ranges::any_of(item->items, is_tensor);
    };
    const size_t count = value.items.size() / (value.kind == Kind::dict ? 2 : 1);
    if (count > kMostPlainItems && std::ranges::none_of(value.items, has_tensor))
      return "list or dict that is too long";
    return std::nullopt;
  }

  void write_opaque(std::string_view kind) {
    has_more_than_weights_ = true;
    opaque_.try_emplace(kind, path());
    write_tagged("opaque", {.kind = Kind::text, .text = kind});
  }

  void write(const Value& value) {
    if (const std::optional<std::string_view> kind = too_large(value)) return write_opaque(*kind);
    if (value.kind == Kind::sequence) return write_sequence(value);
    if (value.kind == Kind::dict) return write_dict(value);
    if (value.kind == Kind::tensor || value.kind == Kind::array) return write_tensor(value);
    has_more_than_weights_ = true;
    write_leaf(value);
  }

  void write_leaf(const Value& value) {
    switch (value.kind) {
      case Kind::none:
        json_ += "null";
        return;
      case Kind::flag:
        json_ += value.integer != 0 ? "true" : "false";
        return;
      case Kind::integer:
        json_ += std::to_string(value.integer);
        return;
      case Kind::long_integer:
        // Most parsers would round such a number.
        return write_tagged("long_integer", value);
      case Kind::number:
        return append_number(json_, value.number());
      case Kind::text:
        return append_json_string(json_, value.text);
      case Kind::bytes:
        return write_tagged("bytes", value);
      case Kind::tagged:
        return write_tagged(value.text, *value.state);
      default:
        if (const std::optional<Dtype> dtype = dtype_of_global(value)) {
          return write_tagged("dtype", {.kind = Kind::text, .text = dtype_name(*dtype)});
        }
        return write_opaque(value.text);
    }
  }

  void open_tag(std::string_view tag) { json_.append("{\"").append(tag).append("\":"); }

  void write_tagged(std::string_view tag, const Value& content) {
    open_tag(tag);
    (content.kind == Kind::bytes ? append_base64 : append_json_string)(json_, content.text);
    json_ += '}';
  }

  void write_member(size_t position, const Member& member) {
    place_.push_back(position);
    keys_.push_back(member.key);
    write(*member.value);
    keys_.pop_back();
    place_.pop_back();
  }

  void write_sequence(const Value& sequence) {
    const bool is_tagged = sequence.text != "list";
    if (is_tagged) open_tag(sequence.text);
    json_ += '[';
    for (size_t i = 0; i < sequence.items.size(); ++i) {
      if (i > 0) json_ += ',';
      write_member(i, {std::to_string(i), sequence.items[i]});
    }
    json_ += ']';
    if (is_tagged) close_container(sequence, "maxlen");
  }

  void write_dict(const Value& dict) {
    open_tag(dict.text);
    json_ += '[';
    const std::vector<Member> members = members_of(dict);
    for (size_t i = 0; i < members.size(); ++i) {
      json_ += i > 0 ? ",[" : "[";
      const bool had_more = has_more_than_weights_;
      // No member has this position, so a tensor that is a key is not taken for a weight.
      write_member(members.size(), {"key", dict.items[2 * i]});
      has_more_than_weights_ = had_more;
      json_ += ',';
      write_member(i, members[i]);
      json_ += ']';
    }
    json_ += ']';
    close_container(dict, "factory");
  }

  void close_container(const Value& container, const char* name_of_state) {
    if (container.state != nullptr) {
      json_.append(",\"").append(name_of_state).append("\":");
      write_leaf(*container.state);
    }
    json_ += '}';
  }

  void write_tensor(const Value& value) {
    if (tensors_.size() == kMaxEntries) throw Malformed("it has more than " + std::to_string(kMaxEntries) + " tensors");
    const auto weight = weights_.find(place_);
    const bool is_weight = weight != weights_.end();
    has_more_than_weights_ = has_more_than_weights_ || !is_weight;
    tensors_.push_back({is_weight ? weight->second : TensorName{kOtherModel, unique_name()}, is_weight, value.tensor});

    open_tag(value.kind == Kind::tensor ? "tensor" : "ndarray");
    json_.append(json_string(tensors_.back().name)).append(R"(,"model":)").append(json_string(tensors_.back().model));
    if (value.kind == Kind::tensor) {
      json_ += R"(,"device":"cpu"})";
    } else {
      Shape shape;
      for (const Value* extent : value.items) shape.push_back(extent->integer);
      json_.append(R"(,"dtype":)").append(json_string(value.text));
      json_.append(R"(,"shape":)").append(json_array(shape)).append("}");
    }
  }

  /// The keys that lead here, with dots between them, and cut short if they are very long.
  std::string path() const {
    constexpr size_t kLongest = 512;
    std::string text;
    for (size_t i = 0; i < keys_.size() && text.size() < kLongest; ++i) {
      text.append(i > 0 ? "." : "").append(keys_[i].substr(0, kLongest - std::min(text.size(), kLongest)));
    }
    while (!is_utf8(text)) text.pop_back();
    // A catalog keeps ":" for slots.
    std::ranges::replace_if(text, [](unsigned char c) { return c == ':' || c < ' '; }, '_');
    return text.empty() ? "value" : text;
  }

  std::string unique_name() {
    std::string name = path();
    while (!other_names_.insert(name).second) name.append("#").append(std::to_string(tensors_.size()));
    return name;
  }

  std::string warning(const std::string& source) const {
    if (opaque_.empty()) return {};
    constexpr size_t kMostNamed = 10;
    std::string text = source + " has values that Cairn does not read: ";
    size_t named = 0;
    for (const auto& [name, place] : opaque_) {
      if (named == kMostNamed) return text + " and " + std::to_string(opaque_.size() - named) + " more kinds";
      text.append(named++ > 0 ? ", " : "").append(name).append(" at ").append(place);
    }
    return text;
  }

  const std::map<Place, TensorName>& weights_;
  Place place_;
  std::vector<std::string_view> keys_;
  std::string json_;
  std::vector<NamedTensor> tensors_;
  std::set<std::string> other_names_;
  std::map<std::string_view, std::string> opaque_;  ///< each class, and the first place that has one
  bool has_more_than_weights_ = false;
};

}  // namespace

Contents list_contents(const Saved& saved, const std::map<Place, TensorName>& weights) {
  return ContentsWriter(weights).run(saved);
}

}  // namespace cairn::plugin::torch_files
