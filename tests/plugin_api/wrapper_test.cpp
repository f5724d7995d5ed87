// The C++ wrapper, and the two plugins that authors start from.

#include <gmock/gmock.h>

#include <functional>

#include "cairn/plugin.hpp"
#include "conformance/pattern.h"
#include "plugin/host_table.h"
#include "round_trip.h"
#include "store/file_system.h"

extern "C" const cairn_plugin* cairn_relayed_table;

// Here the wrapper's names hide the host's, many of which are the same.
namespace cairn::plugin {
namespace {

using namespace cairn::test;
using testing::HasSubstr;

template <typename Class>
Loaded relayed() {
  cairn_relayed_table = &kTable<Class>;
  return std::make_shared<const Library>(CAIRN_RELAY);
}

State one_weight(int ranks) { return state_of({.sharding = ranks}, {{{.name = "w", .shape = {4}}, kSharded}}); }

/// A write-only plugin that does what the test says.
struct Scripted {
  static constexpr Info kInfo{.name = "scripted", .version = "1", .description = ""};
  static inline std::function<void(const Save&)> script;

  void plan(const Plan& plan) const { plan.add(Item::whole(plan.catalog(), 0)); }
  void save(const Save& save) const { script(save); }
};

Texts run(std::function<void(const Save&)> script, FileSystem& storage = FileSystem::local()) {
  Scripted::script = std::move(script);
  return Saved(Plugin(relayed<Scripted>()), one_weight(1), {}, storage).files();
}

template <typename Thrown>
std::string failure_from_throwing(const Thrown& thrown) {
  return failure_of([&] { run([&](const Save&) { throw thrown; }); });
}

struct Complete {
  static constexpr Info kInfo{.name = "complete", .version = "1", .description = "", .resumable = true};
  static constexpr std::array kOptions{flag_option("flag", "true", ""), integer_option("integer", "-2", ""),
                                       number_option("number", "0.5", ""), text_option("text", "plain", ""),
                                       size_option("size", "7", "")};
  static inline std::function<void(const Options&)> on_create;

  struct Reader {
    void read(Requests /*requests*/) const { throw Error(CAIRN_DAMAGED, "read"); }
  };

  Complete(Host /*host*/, const Options& options) { on_create(options); }

  void plan(const Plan& plan) const {
    if (plan.rank() == 0) plan.add(Item::whole(plan.catalog(), 0));
  }
  void save(const Save& save) const { save.set_result("from " + std::to_string(save.rank())); }
  void finalize(const Finalize& finalize) const { finalize.sink().write("index", finalize.result(1)); }
  bool probe(const Source& /*source*/) const { throw Error(CAIRN_IO_ERROR, "probe"); }
  Reader open(const Open& /*open*/) const { return {}; }
  void unpack(const Source& /*source*/, const Sink& /*sink*/) const { throw Error(CAIRN_INVALID, "unpack"); }

  static const void* extension(std::string_view id) {
    if (id == "throws") throw std::runtime_error("extension");
    return id == "mine/1" ? &kInfo : nullptr;
  }
};

TEST(Wrapper, MembersLeftOutBecomeNullEntries) {
  const cairn_plugin& table = kTable<Scripted>;
  EXPECT_EQ(table.capabilities, 0U);
  EXPECT_EQ(table.option_count, 0U);
  EXPECT_FALSE(table.finalize || table.probe || table.open || table.read || table.close || table.extension);
  EXPECT_EQ(kTable<Complete>.capabilities, uint32_t{CAIRN_READABLE | CAIRN_RESUMABLE});
}

TEST(Wrapper, AnyExceptionBecomesAStatusAndAMessage) {
  EXPECT_EQ(failure_from_throwing(Error(CAIRN_INVALID, "why")), "usage: scripted: why");
  EXPECT_EQ(failure_from_throwing(Error(CAIRN_OK, "why")), "failed: scripted: why");
  EXPECT_EQ(failure_from_throwing(std::out_of_range("why")), "failed: scripted: why");
  EXPECT_EQ(failure_from_throwing(std::bad_alloc()), "failed: scripted: out of memory");
  EXPECT_THAT(failure_from_throwing(42), HasSubstr("not a std::exception"));
}

TEST(Wrapper, ALongMessageIsCutBetweenCharacters) {
  const std::string start(sizeof(cairn_message::text) - 2, 'x');
  EXPECT_EQ(failure_from_throwing(Error(CAIRN_FAILED, start + "\u00e9")), "failed: scripted: " + start);
}

TEST(Wrapper, ATasksExceptionComesOutOfParallelFor) {
  const auto task = [](uint64_t i) {
    if (i == 5) throw Error(CAIRN_DAMAGED, "five");
  };
  const auto script = [&](const Save&) { Host(host_table()).parallel_for(9, task); };
  EXPECT_EQ(failure_of([&] { run(script); }), "damaged: scripted: five");
}

TEST(Wrapper, AVisitorCanThrowOrStop) {
  const CatalogView view(one_weight(4), 0);
  const Catalog catalog(*view.abi());
  const Slice whole = Slice::whole({4});
  EXPECT_THROW(catalog.visit_parts(0, whole, [](const Part&) -> bool { throw std::domain_error(""); }),
               std::domain_error);
  int visits = 0;
  catalog.visit_parts(0, whole, [&](const Part&) { return ++visits < 2; });
  EXPECT_EQ(visits, 2);
}

TEST(Wrapper, AHostFailureIsThrownWithItsStatus) {
  FaultyFileSystem full([](std::string_view operation, const Path& /*path*/) {
    if (operation == "write") throw cairn::Error(cairn::Error::Kind::io, "the disk is full");
  });
  cairn_status status = CAIRN_OK;
  const auto script = [&](const Save& save) {
    try {
      save.sink().write("data", "text");
    } catch (const Error& error) {
      status = error.status();
      throw;
    }
  };
  EXPECT_EQ(failure_of([&] { run(script, full); }), "io: the disk is full");
  EXPECT_EQ(status, CAIRN_IO_ERROR);
}

/// Shows whether the host still holds the bytes that it lent last.
struct WatchedItems final : ItemSource {
  explicit WatchedItems(ItemSource& items) : items(items) {}

  std::shared_ptr<const std::byte> acquire(size_t item, uint64_t offset, uint64_t count) override {
    auto bytes = items.acquire(item, offset, count);
    lent = bytes;
    return bytes;
  }

  ItemSource& items;
  std::weak_ptr<const std::byte> lent;
};

TEST(Wrapper, AnExceptionReleasesTheLoan) {
  Plugin plugin(relayed<Scripted>());
  const CatalogView view(one_weight(1), 0);
  const std::vector<cairn::Item> items = plugin.plan(view);
  PatternItems pattern(view.catalog(), items);
  WatchedItems watched(pattern);
  Scripted::script = [&](const Save& save) {
    const auto consume = [&](Bytes /*bytes*/) {
      if (!watched.lent.expired()) throw std::domain_error("while it is lent");
    };
    EXPECT_THROW(save.for_each_piece(0, consume), std::domain_error);
    EXPECT_TRUE(watched.lent.expired());
  };
  const Folder folder;
  FolderWriter writer(FileSystem::local(), folder.path(), 0);
  plugin.save(view, items, watched, writer);
}

TEST(Wrapper, AFileClosesOnceWithItsLastOwner) {
  // The host fails a save that leaves a file open, or closes one twice.
  const Texts files = run([](const Save& save) {
    File first = save.sink().create("data");
    File second = std::move(first);
    second.append("text");
  });
  EXPECT_EQ(files, (Texts{{"data", "text"}}));
}

TEST(Wrapper, OptionsAreReadByNameAndType) {
  Complete::on_create = [](const Options& options) {
    EXPECT_TRUE(options.flag("flag"));
    EXPECT_EQ(options.integer("integer"), -2);
    EXPECT_EQ(options.number("number"), 0.5);
    EXPECT_EQ(options.text("text"), "given");
    EXPECT_EQ(options.size("size"), 7U);
    options.text("size");
  };
  EXPECT_THAT(failure_of([] { Plugin(relayed<Complete>(), {{"text", "given"}}); }), HasSubstr("option 'size'"));
}

TEST(Wrapper, OptionalMembersAreCalledAndGuardedToo) {
  Complete::on_create = [](const Options&) {};
  const Loaded library = relayed<Complete>();
  const Saved saved{Plugin(library), one_weight(2)};
  EXPECT_EQ(saved["index"], "from 1");
  EXPECT_EQ(failure_of([&] { recognizes(Plugin(library), saved); }), "io: complete: probe");
  EXPECT_EQ(failure_of([&] { Unpacked(Plugin(library), saved); }), "usage: complete: unpack");
  EXPECT_EQ(failure_of([&] { Opened(library, saved, one_weight(2)).read_whole("w"); }), "damaged: complete: read");
  EXPECT_EQ(kTable<Complete>.extension("mine/1"), &Complete::kInfo);
  EXPECT_EQ(kTable<Complete>.extension("unknown"), nullptr);
  EXPECT_EQ(kTable<Complete>.extension("throws"), nullptr);
}

TEST(Wrapper, AnOversizedFileIsRefusedUnread) {
  const Folder folder(Texts{{"index", "12345"}});
  FaultyFileSystem unread([](std::string_view operation, const Path& /*path*/) { EXPECT_EQ(operation, "status"); });
  const FolderReader files(unread, folder.path());
  Boundary boundary("wrapper");
  const SourceTable source(files, boundary);
  EXPECT_THAT([&] { Source(*source.abi()).contents("index", 4); },
              testing::ThrowsMessage<Error>(HasSubstr("/index has 5 bytes")));
}

TEST(Template, CopesWithChunksThatSplitElementsAndWithMoreRunsThanOneBatch) {
  const State state = state_of({.sharding = 3}, {{{.name = "w", .shape = {3000, 3}}, kSharded}});
  const Saved saved(plugin_of("template", {{"chunk_size", "1027"}}), state);
  const Slice column{{0, 1}, {3000, 1}, 7, 2990};
  EXPECT_EQ(Opened(saved).read({{"w", column}}).front(), true_bytes((*state)[0], column));
}

}  // namespace
}  // namespace cairn::plugin
