#include "local/hosts.h"

#include <cstring>
#include <utility>

#include "base/log.h"
#include "core/thread_group.h"

namespace cairn::test {

HostsJob::HostsJob(const Config& config, Group& steps, Group& commits, const EngineServices& services, int64_t elements,
                   bool with_frozen_model)
    : group(steps),
      state({.sharding = steps.size()}, steps.rank()),
      engine(config, {.sharding = steps.size()}, steps, commits, state, services) {
  state.add({.model = "default", .name = "w", .shape = {elements}});
  state.add({.model = "default", .name = "w", .slot = "exp_avg", .role = Role::slot, .shape = {elements}},
            {.shape = {{elements}}, .flat = Placement::Flat{}});
  if (with_frozen_model) state.add({.model = "frozen", .name = "w", .shape = {elements}});
}

std::vector<std::byte> HostsJob::bytes_at(int64_t step, const PlainState::Tensor& tensor) const {
  const TensorInfo& info = tensor.declaration.info;
  const int64_t base = (info.model == "frozen" ? 0 : (step * 1000) + history) + (info.role == Role::slot ? 500 : 0);
  std::vector<std::byte> bytes(tensor.bytes.size());
  auto* const elements = reinterpret_cast<float*>(bytes.data());
  for (int64_t i = 0, count = tensor.slice.count(); i < count; ++i) {
    elements[i] = static_cast<float>(base + tensor.slice.begin + i);
  }
  return bytes;
}

Start HostsJob::resume() {
  Start start = engine.resume();
  for (PlainState::Tensor& tensor : state.tensors) {
    if (start.checkpoint.empty()) tensor.bytes = bytes_at(0, tensor);
    EXPECT_TRUE(tensor.bytes == bytes_at(start.step, tensor)) << tensor.declaration.info.title();
  }
  return start;
}

void HostsJob::train_to(int64_t step, const Step& last) {
  for (int64_t next = engine.progress().step + 1; next <= step; ++next) {
    engine.before_update();
    for (PlainState::Tensor& tensor : state.tensors) std::ranges::copy(bytes_at(next, tensor), tensor.bytes.begin());
    engine.end_step(next == step ? last : Step());
  }
}

HostsTest::HostsTest() {
  config_ = {.dir = folder_ / "run",
             .streams = {stream_of("fast", "zero_sharded", {.steps = 2}),
                         stream_of("durable", "zero_sharded", {.steps = 10})}};
  fast().keep.last = 2;
  fast().local.dir = folder_ / "scratch/{host}";
  log::set_sink([this](log::Level /*level*/, const std::string& message) {
    const std::scoped_lock lock(log_mutex_);
    log_ += message + "\n";
  });
}

HostsTest::~HostsTest() { log::set_sink({}); }

std::string HostsTest::error_of(const Hosts& hosts, const std::function<void(HostsJob&)>& body) {
  const std::vector<std::string> errors =
      run_ranks(static_cast<int>(hosts.size()), [&](Group& first, Group& second, Group& third) {
        WatchedGroup steps(first, hooks_of_(first.rank()));
        WatchedGroup commits(second, hooks_of_(first.rank()));
        WatchedGroup local(third, hooks_of_(first.rank()));
        const std::string& host = hosts[steps.rank()];
        const EngineServices services{.store = disks_.contains(host) ? *disks_.at(host) : Store::local(),
                                      .patience = 0,
                                      .connect_local_group = [&]() -> Group& { return local; },
                                      .host = host};
        HostsJob job(config_, steps, commits, services, elements_, with_frozen_model_);
        body(job);
      });
  EXPECT_THAT(errors, testing::Each(errors[0]));
  return errors[0];
}

std::string HostsTest::train_to(const Hosts& hosts, int64_t step) {
  std::string from;
  run(hosts, [&](HostsJob& job) {
    const Path path = job.resume().checkpoint;
    if (job.group.leads() && !path.empty()) from = path.parent_path().filename() / path.filename();
    job.train_to(step);
    job.engine.before_update();
  });
  return from;
}

void HostsTest::train_in_history(int64_t history, const Hosts& hosts, int64_t step) {
  run(hosts, [&](HostsJob& job) {
    job.resume();
    job.history = history;
    job.train_to(step);
  });
}

Path HostsTest::stream_on(const std::string& host) const {
  return folder_ / "scratch" / host / read_run_record(Store::local(), config_.dir).value().id / "fast";
}

std::map<std::string, Hosts> HostsTest::holders_of(const std::string& checkpoint, const Hosts& hosts) const {
  std::map<std::string, Hosts> holders;
  for (const FileRecord& file : read_manifest(Store::local(), stream_on(hosts.at(0)) / checkpoint).files) {
    Hosts& its = holders[file.name];
    std::ranges::copy_if(hosts, std::back_inserter(its), [&](const std::string& host) {
      return std::filesystem::exists(stream_on(host) / checkpoint / file.name);
    });
  }
  return holders;
}

std::string HostsTest::take_log() {
  const std::scoped_lock lock(log_mutex_);
  return std::exchange(log_, {});
}

}  // namespace cairn::test
