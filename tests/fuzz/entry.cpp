// libFuzzer's entry points. Given no folder, a fuzzer starts from the seeds alone and keeps nothing.
// Given one, it also reads and grows that corpus. Given files, it runs just those.
#include <algorithm>
#include <cstdint>

#include "fuzz/target.h"
#include "support/files.h"

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  setenv("CAIRN_LOG", "off", 0);
  static const cairn::test::TemporaryFolder folder;
  int number = 0;
  size_t longest = 4096;
  for (const std::string& seed : cairn::fuzz::seeds()) {
    cairn::test::write_file(folder / std::to_string(number++), seed);
    longest = std::max(longest, seed.size());
  }

  // Of a flag that is given twice, the last counts.
  static std::vector<std::string> words{**argv, "-rss_limit_mb=1024", "-timeout=60",
                                        "-max_len=" + std::to_string(longest),
                                        std::string("-dict=") + CAIRN_SOURCE_DIR + "/tests/fuzz/words.dict"};
  words.insert(words.end(), *argv + 1, *argv + *argc);
  const auto is_file = [](const char* word) { return std::filesystem::is_regular_file(word); };
  if (std::none_of(*argv + 1, *argv + *argc, is_file)) words.push_back(folder.path());

  static std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  *argc = static_cast<int>(words.size());
  *argv = arguments.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  cairn::fuzz::run({reinterpret_cast<const char*>(data), size});
  return 0;
}
