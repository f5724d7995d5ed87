// What store/store.h promises, for every kind of store.
#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "base/fail.h"
#include "repository/kinds.h"
#include "store/folder_reader.h"
#include "store/folder_writer.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/test_bucket.h"

namespace cairn::test {
namespace {

class StoreContract : public testing::TestWithParam<StoreKind> {
 protected:
  std::string text_of(const Path& path) { return read_text(*store_, path, kBlockSize); }
  Store::Type type_of(const Path& path) { return store_->status(path, Store::Links::follow).type; }

  static void on_four_threads(const std::function<void(int)>& work) {
    std::vector<std::jthread> threads(4);
    for (int i = 0; i < 4; ++i) threads[i] = std::jthread(work, i);
  }

  TemporaryFolder local_;
  TestBucket bucket_;
  bool is_bucket_ = !GetParam().make;
  Path folder_ = is_bucket_ ? bucket_.url() : local_.path();
  std::shared_ptr<Store> store_ =
      is_bucket_ ? std::shared_ptr<Store>(std::shared_ptr<void>(), &bucket_.store()) : GetParam().make();
  Path key_ = folder_ / "key";
  Path other_ = folder_ / "other";
};

TEST_P(StoreContract, ReadsAnyRangeOfWhatWasWritten) {
  write_text(*store_, key_, "0123456789");
  EXPECT_EQ(store_->status(key_, Store::Links::follow).size, 10);
  const auto range = [&](uint64_t offset, size_t count) {
    std::string text(count, '?');
    text.resize(store_->open(key_, Access::buffered)->read(offset, std::as_writable_bytes(std::span(text))));
    return text;
  };
  EXPECT_EQ(range(3, 4), "3456");
  EXPECT_EQ(range(8, 4), "89");
  EXPECT_EQ(range(20, 4), "");
}

TEST_P(StoreContract, NeverCreatesOverAFileAndNamesOneThatIsMissing) {
  write_text(*store_, key_, "first");
  if (!is_bucket_) {
    EXPECT_THAT([&] { store_->create(key_, Access::buffered); }, Fails(Kind::io, key_.string()));
  }
  EXPECT_EQ(text_of(key_), "first");
  std::byte first{};
  EXPECT_THAT([&] { store_->open(other_, Access::buffered)->read(0, {&first, 1}); }, Fails(Kind::io, other_.string()));
}

TEST_P(StoreContract, ListsTheNamesDirectlyInAFolderInOrder) {
  store_->make_folder(folder_ / "a");
  for (const char* name : {"b", "a/inner", "a.txt", "a/second"}) write_text(*store_, folder_ / name, "");
  EXPECT_THAT(store_->list(folder_), testing::ElementsAre("a", "a.txt", "b"));
  EXPECT_EQ(type_of(folder_ / "a"), Store::Type::folder);
  EXPECT_EQ(type_of(folder_ / "a/inner"), Store::Type::file);
  EXPECT_EQ(type_of(folder_ / "a/in"), Store::Type::none);

  remove_tree(*store_, folder_ / "a");
  store_->remove(folder_ / "never there");
  EXPECT_THAT(store_->list(folder_), testing::ElementsAre("a.txt", "b"));
}

TEST_P(StoreContract, ASharedFileOutlivesItsFirstKeyAndReplacesNothing) {
  write_text(*store_, key_, "bytes");
  write_text(*store_, folder_ / "taken", "mine");
  EXPECT_FALSE(store_->share(key_, folder_ / "taken"));
  EXPECT_EQ(text_of(folder_ / "taken"), "mine");
  EXPECT_TRUE(store_->share(key_, other_));
  store_->put(key_, "changed");
  store_->remove(key_);
  EXPECT_EQ(text_of(other_), "bytes");
}

TEST_P(StoreContract, ExactlyOneOfSeveralWritersCreatesAKey) {
  std::atomic<int> winners = 0;
  std::atomic<int> winner = -1;
  on_four_threads([&](int writer) {
    if (!store_->put_if_absent(key_, std::to_string(writer))) return;
    ++winners;
    winner = writer;
  });
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(text_of(key_), std::to_string(winner));
  EXPECT_THAT(store_->list(folder_), testing::ElementsAre("key"));
}

TEST_P(StoreContract, CompareAndSwapLosesNoUpdate) {
  EXPECT_FALSE(store_->put_if_unchanged(key_, "", "there is nothing to compare with"));
  store_->put(key_, "100");
  EXPECT_FALSE(store_->put_if_unchanged(key_, "101", "0"));
  on_four_threads([&](int /*writer*/) {
    for (int added = 0; added < 5;) {
      const std::string seen = text_of(key_);
      added += store_->put_if_unchanged(key_, seen, std::to_string(std::stoi(seen) + 1)) ? 1 : 0;
    }
  });
  EXPECT_EQ(text_of(key_), "120");
}

TEST_P(StoreContract, CarriesChecksummedFilesAndShowsTheirDamage) {
  const std::string contents(kBlockSize + 5, 'x');
  FolderWriter writer(*store_, folder_ / "checkpoint", 0);
  writer.write("model/weights", contents);
  const std::vector<FileRecord> records = writer.finish();
  const FolderReader reader(*store_, folder_ / "checkpoint", records);
  EXPECT_TRUE(reader.read_all("model/weights") == contents);

  store_->put(folder_ / "checkpoint/model/weights", std::string(contents.size(), 'y'));
  EXPECT_THAT([&] { reader.read_all("model/weights"); }, Fails(Kind::damaged, "checksum"));
  EXPECT_EQ(reader.damaged_file(), "model/weights");
}

INSTANTIATE_TEST_SUITE_P(, StoreContract, testing::ValuesIn(store_kinds()), testing::PrintToStringParamName());

}  // namespace
}  // namespace cairn::test
