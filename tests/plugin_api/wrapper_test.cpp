// The C++ wrapper, and the two plugins that authors start from.

#include <gmock/gmock.h>

#include <functional>

#include "cairn/plugin.hpp"
#include "fake_host/host.h"

namespace cairn::test {
namespace {

using namespace cairn::plugin;
using testing::HasSubstr;

/// A write-only plugin that does what the test says.
struct Scripted {
  static constexpr Info kInfo{.name = "scripted", .version = "1", .description = ""};
  static inline std::function<void(const Save&)> script;

  void plan(const Plan& plan) const { plan.add(Item::whole(plan.catalog(), 0)); }
  void save(const Save& save) const { script(save); }
};

Folder run(std::function<void(const Save&)> script, Folder folder = {}) {
  Scripted::script = std::move(script);
  State state(1, {{.key = "w", .shape = {4}}});
  return Instance(kTable<Scripted>).save(state, {}, std::move(folder));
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

  void plan(const Plan& /*plan*/) const {}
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
  EXPECT_EQ(failure_from_throwing(Error(CAIRN_INVALID, "why")), "invalid: why");
  EXPECT_EQ(failure_from_throwing(Error(CAIRN_OK, "why")), "failed: why");
  EXPECT_EQ(failure_from_throwing(std::out_of_range("why")), "failed: why");
  EXPECT_EQ(failure_from_throwing(std::bad_alloc()), "failed: out of memory");
  EXPECT_THAT(failure_from_throwing(42), HasSubstr("not a std::exception"));
}

TEST(Wrapper, ALongMessageIsCutBetweenCharacters) {
  const std::string start(sizeof(cairn_message::text) - 2, 'x');
  EXPECT_EQ(failure_from_throwing(Error(CAIRN_FAILED, start + "\u00e9")), "failed: " + start);
}

TEST(Wrapper, ATasksExceptionComesOutOfParallelFor) {
  const auto task = [](uint64_t i) {
    if (i == 5) throw Error(CAIRN_DAMAGED, "five");
  };
  EXPECT_EQ(failure_of([&] { Host(fake_host()).parallel_for(9, task); }), "damaged: five");
}

TEST(Wrapper, AVisitorCanThrowOrStop) {
  State state(3, {{.key = "w", .shape = {3}, .parts = flat_parts({3}, 3)}});
  const Catalog catalog(state.catalog(0));
  const Slice whole = Slice::whole({3});
  EXPECT_THROW(catalog.visit_parts(0, whole, [](const Part&) -> bool { throw std::domain_error(""); }),
               std::domain_error);
  int visits = 0;
  catalog.visit_parts(0, whole, [&](const Part&) { return ++visits < 2; });
  EXPECT_EQ(visits, 2);
}

TEST(Wrapper, AHostFailureKeepsItsStatusAndReleasesTheLoan) {
  const auto script = [](const Save& save) {
    File file = save.sink().create("data");
    save.stream(0, [&](Bytes bytes) { file.append(bytes); });
  };
  EXPECT_EQ(failure_of([&] { run(script, {.is_full = true}); }), "io error: the disk is full");
}

TEST(Wrapper, AFileClosesOnceWithItsLastOwner) {
  const Folder folder = run([](const Save& save) {
    File first = save.sink().create("data");
    File second = std::move(first);
    second.append("text");
  });
  EXPECT_EQ(folder.open_files, 0);
  EXPECT_EQ(folder.files.at("data"), "text");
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
  EXPECT_THAT(failure_of([] { Instance(kTable<Complete>, {{"text", "given"}}); }), HasSubstr("option 'size'"));
}

TEST(Wrapper, OptionalMembersAreCalledAndGuardedToo) {
  Complete::on_create = [](const Options&) {};
  const Instance plugin(kTable<Complete>);
  State state(2, {{.key = "w", .shape = {4}}});
  Folder folder = plugin.save(state);
  EXPECT_EQ(folder.files["index"], "from 1");
  EXPECT_EQ(failure_of([&] { plugin.probe(folder); }), "io error: probe");
  EXPECT_EQ(failure_of([&] { plugin.unpack(folder); }), "invalid: unpack");
  EXPECT_EQ(failure_of([&] { Opened(plugin, folder, &state).read_whole(0); }), "damaged: read");
  EXPECT_EQ(kTable<Complete>.extension("mine/1"), &Complete::kInfo);
  EXPECT_EQ(kTable<Complete>.extension("unknown"), nullptr);
  EXPECT_EQ(kTable<Complete>.extension("throws"), nullptr);
}

TEST(Wrapper, AnOversizedFileIsRefusedUnread) {
  Folder folder{.files = {{"index", "12345"}}};
  const cairn_source source = folder.source();
  EXPECT_THAT(failure_of([&] { Source(source).contents("index", 4); }), HasSubstr("folder/index has 5 bytes"));
  EXPECT_TRUE(folder.reads.empty());
}

TEST(StartingPoints, LoadSlicesThatNoRankSaved) {
  const Slice column{{0, 1}, {3000, 1}, 7, 2990};
  for (const std::string name : {"template", "packed"}) {
    SCOPED_TRACE(name);
    State state(3, {{.key = "../w", .shape = {3000, 3}, .parts = flat_parts({3000, 3}, 3)},
                    {.key = "tied", .shape = {3000, 3}, .tied_to = 0},
                    {.key = "empty", .shape = {0}},
                    {.key = "scalar", .shape = {}, .dtype = kFloat64}});
    const Instance plugin(load_plugin(CAIRN_BUILD_DIR "/tests/plugins/libcairn_" + name + ".so"),
                          {{"chunk_size", "1027"}});
    Folder folder = plugin.save(state);
    const Opened opened(plugin, folder, &state);
    EXPECT_EQ(opened.read({{0, column}}).front(), state.bytes(0, column, kFloat32));
    EXPECT_EQ(opened.read_whole(3), state.bytes(3, Slice::whole({}), kFloat64));
  }
}

}  // namespace
}  // namespace cairn::test
