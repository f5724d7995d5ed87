// How the real program prints the names in an untrusted checkpoint.
#include <gmock/gmock.h>

#include "end_to_end/process.h"
#include "input/forged.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Terminal, NoCommandPassesOnAControlCharacter) {
  const std::string name = R"(x\u001b[2J\u009b\r\nforged)";
  const Forged checkpoint;
  checkpoint.edit(R"("name":"w")", R"("name":")" + name + '"');
  checkpoint.edit(R"("metrics":{})", R"("metrics":{")" + name + R"(":1.5})");
  checkpoint.edit("default/index.json", name);
  const Folder folder(Texts{{"other/model.safetensors", file_with_tensor("w")}});
  std::filesystem::copy(checkpoint.path(), folder / "step-1", std::filesystem::copy_options::recursive);

  for (const Command& command : std::vector<Command>{{"ls", "."},
                                                     {"ls", ".", "--json"},
                                                     {"inspect", "step-1"},
                                                     {"inspect", "step-1", "--json"},
                                                     {"diff", "step-1", "other"},
                                                     {"verify", "step-1"}}) {
    const Outcome outcome = run(cairn_command(command), folder.path());
    const std::string shown = outcome.out + outcome.err;
    EXPECT_THAT(shown, HasSubstr("forged")) << command[0];
    EXPECT_THAT(shown, Not(HasSubstr("\nforged"))) << command[0];
    EXPECT_EQ(shown.find_first_of("\x1b\x9b\r"), std::string::npos) << command[0];
  }
}

}  // namespace
}  // namespace cairn::test
