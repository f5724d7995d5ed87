#include "safetensors/safetensors.h"

#include <gmock/gmock.h>

#include "plugins/host_services.h"
#include "plugins/safetensors_bytes.h"

namespace cairn::plugin {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string parse_failure(const std::string& bytes) {
  return failure_in([&] { const TensorFile file(OneFile(bytes).plain()); });
}

std::string tensor_json(const std::string& key, const std::string& shape, const std::string& offsets) {
  return "\"" + key + R"(":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

TEST(Safetensors, AHeaderIsPaddedWithSpacesAndReadsBack) {
  const std::vector<Entry> entries{{"a\n\"", kFloat32, {2}, {{"note", "\\"}}}, {"scalar", kBfloat16, {}}};
  const std::string header = encode_header(entries);
  EXPECT_EQ(header.size(), 4096U);
  EXPECT_EQ(header.back(), ' ');

  OneFile stored(header + std::string(10, 'x'));
  const TensorFile file(stored.plain());
  EXPECT_EQ(file.at("a\n\"", kFloat32, {2}).offset, 4096U);
  EXPECT_EQ(file.at("scalar", kBfloat16, {}).offset, 4104U);
  EXPECT_EQ(file.metadata(), (Texts{{"format", "pt"}, {"note", "\\"}}));
}

TEST(Safetensors, AcceptsAnyKeyOrderNullMetadataAndEmptyTensors) {
  const std::string header = "{" + tensor_json("late", "[2]", "[1,3]") + R"(,"__metadata__":null,)" +
                             tensor_json("empty", "[0,9]", "[1,1]") +
                             R"(,"early":{"data_offsets":[0,1],"new":[{}],"shape":[],"dtype":"I8"}})";
  OneFile stored(safetensors_bytes(header, "abc"));
  EXPECT_EQ(TensorFile(stored.plain()).at("late").offset, 8 + header.size() + 1);
  EXPECT_EQ(parse_failure(safetensors_bytes("{}")), "");
}

TEST(Safetensors, EachWayToBeWrongHasItsMessage) {
  const std::string a = tensor_json("a", "[2]", "[0,2]");
  const auto with = [](const std::string& members, size_t data = 2) {
    return safetensors_bytes("{" + members + "}", std::string(data, 'x'));
  };
  std::string many_dimensions = "[1";
  for (int i = 0; i < 64; ++i) many_dimensions += ",1";

  const std::vector<std::pair<std::string, std::string>> cases{
      {"short", "is truncated"},
      {with(a).substr(0, 20), "is truncated"},
      {with(a, 1), "is truncated"},
      {with(a, 3), "1 bytes after its last tensor"},
      {std::string(16, '\xff'), "the limit is 100000000"},
      {safetensors_bytes("[]"), "not a JSON object"},
      {safetensors_bytes("{} x"), "not valid JSON"},
      {safetensors_bytes(std::string("{}\0\0", 4)), "NUL"},
      {with(tensor_json("\xff", "[2]", "[0,2]")), "not valid JSON"},
      {with(tensor_json("a\\u0000b", "[2]", "[0,2]")), "NUL"},
      {with(a + "," + a), "'a' twice"},
      {with(R"("a":{"x":)" + std::string(10'000, '[')), "nested"},
      {with(R"("__metadata__":{"step":1})"), "strings to strings"},
      {with(R"("a":1)"), "not an object"},
      {with(R"("a":{"dtype":"U8","shape":[2]})"), "needs a dtype, a shape and two data_offsets"},
      {with(tensor_json("a", "[2]", "[0,1,2]")), "two data_offsets"},
      {with(tensor_json("a", "[-2]", "[0,2]")), "list of counts"},
      {with(tensor_json("a", "[2.0]", "[0,2]")), "list of counts"},
      {with(tensor_json("a", "{\"x\":2}", "[0,2]")), "list of counts"},
      {with(tensor_json("a", many_dimensions + "]", "[0,1]")), "limit of 64 dimensions"},
      {with(tensor_json("a", "[2]", "[0,18446744073709551615]")), "list of counts"},
      {with(tensor_json("a", "[4294967296,4294967296]", "[0,0]")), "impossibly large"},
      {with(tensor_json("a", "[3]", "[0,2]")), "do not match"},
      {with(tensor_json("a", "[2]", "[2,0]")), "do not match"},
      {with(a + "," + tensor_json("b", "[2]", "[1,3]"), 3), "'b' overlaps"},
      {with(a + "," + tensor_json("b", "[2]", "[3,5]"), 5), "'b' has a hole"},
  };
  for (const auto& [bytes, reason] : cases) {
    EXPECT_THAT(parse_failure(bytes), AllOf(StartsWith("damaged"), HasSubstr("/file"), HasSubstr(reason)));
  }
}

TEST(Safetensors, RefusesANameThatIsNotUtf8) {
  EXPECT_THAT(failure_in([] { check_storable("a\xff", kFloat32, 1); }),
              AllOf(StartsWith("usage"), HasSubstr("not valid UTF-8")));
}

}  // namespace
}  // namespace cairn::plugin
