#include "manifest/host_record.h"

#include <gmock/gmock.h>

#include "manifest/sealed.h"
#include "plugin_api/round_trip.h"
#include "repository/parts.h"

namespace cairn::test {
namespace {

std::string failure_to_read_host_record(const std::string& text) {
  const Folder folder(Texts{{"cairn-host.json", text}});
  return failure_of([&] { read_host_record(Store::local(), folder.path()); });
}

TEST(HostRecord, AnyWrongByteOrMemberIsRefused) {
  const std::string sound = encode_host_record({"a", "/runs/first", "0123"});
  EXPECT_EQ(failure_to_read_host_record(sound), "");
  for (size_t i = 0; i < sound.size(); ++i) {
    std::string text = sound;
    text[i] ^= 1;
    EXPECT_THAT(failure_to_read_host_record(text), testing::HasSubstr("is damaged")) << i;
    EXPECT_THAT(failure_to_read_host_record(sound.substr(0, i)), testing::HasSubstr("is damaged")) << i;
  }
  for (size_t wrong = 0; wrong < 3; ++wrong) {
    std::vector<SealedMember> members{{"host", "\"a\""}, {"run_folder", "\"/a\""}, {"token", "\"1\""}};
    members[wrong].second = "[7]";
    EXPECT_THAT(failure_to_read_host_record(seal(1, members)), testing::HasSubstr("is not valid")) << wrong;
    members.erase(members.begin() + static_cast<int>(wrong));
    EXPECT_THAT(failure_to_read_host_record(seal(1, members)), testing::HasSubstr("is not valid")) << wrong;
  }
}

TEST(HostRecord, ANewerVersionIsNotTakenForDamage) {
  EXPECT_THAT(failure_to_read_host_record(seal(2, {{"hosts", "[]"}})),
              testing::HasSubstr("cairn-host.json has format version 2"));
}

TEST(HostRecord, KeepsNamesThatAreNotUtf8) {
  const Folder folder(Texts{{"cairn-host.json", encode_host_record({"caf\xe9", "/runs/\xff", "0123"})}});
  const HostRecord record = read_host_record(Store::local(), folder.path()).value();
  EXPECT_EQ(record.host, "caf\xe9");
  EXPECT_EQ(record.run_folder, "/runs/\xff");
}

TEST(HostRecord, ADamagedOneStillShowsAHostsFolder) {
  const Folder folder(Texts{{"cairn-host.json", "{"}});
  EXPECT_EQ(find_host_site(Store::local(), folder / "fast/step-1", 2).value().title(), "this host");
}

}  // namespace
}  // namespace cairn::test
