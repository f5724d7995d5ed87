#include "repository/hosts_kind.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "cairn/error.h"
#include "core/thread_group.h"
#include "repository/folder/lock.h"
#include "repository/hosts/hosts_repository.h"
#include "repository/places.h"

namespace cairn::test {
namespace {

constexpr const char* kRunId = "run-id";

Path disk_beside(const Path& run, const std::string& host) { return run.parent_path() / ("disk-" + host); }

/// For as long as it lives, its ranks are within Crew::lead(), and whoever calls it acts as rank 0.
class JobOnHosts final : public Repository {
 public:
  JobOnHosts(Store& store, const RunAddress& address, const std::string& host_of_rank, int copies)
      : store_(store), config_(address.config), home_(open_repository(store, {no_streams_, address.path})) {
    config_.dir = address.path;
    for (Stream& stream : config_.streams) stream.local = {disk_beside(address.path, "{host}"), copies};
    std::promise<HostsRepository*> promise;
    std::future<HostsRepository*> repository = promise.get_future();
    ranks_ = std::jthread([this, host_of_rank, ready = std::move(promise)]() mutable {
      const auto errors = run_ranks(static_cast<int>(host_of_rank.size()), [&](Group& group, Group& /*unused*/) {
        run_rank(group, host_of_rank.substr(group.rank(), 1), ready);
      });
      for (const std::string& error : errors) EXPECT_EQ(error, "");
    });
    hosts_ = repository.get();
  }
  ~JobOnHosts() override { end_.set_value(); }

  /// It never takes the run folder's lease, so that only the hosts' leases can keep another job out.
  void lease() override {
    make_folders(store_, config_.dir);
    home_->check_lease();
    hosts_->lease();
  }
  void check_lease() override {
    home_->check_lease();
    hosts_->check_lease();
  }

  const RunSite& site() const override { return hosts_->site(); }
  void claim() override { hosts_->claim(); }
  void require_lease() override { hosts_->require_lease(); }
  std::optional<RunRecord> read_record() override { return hosts_->read_record(); }
  void write_record(const RunRecord& record) override { hosts_->write_record(record); }
  void write_file(const std::string& name, std::string_view text) override { hosts_->write_file(name, text); }
  const std::vector<Listed>& list() const override { return hosts_->list(); }
  bool refresh(const std::vector<Listed>& recheck) override { return hosts_->refresh(recheck); }
  Occupant look_up(const std::string& stream, const std::string& name) override {
    return hosts_->look_up(stream, name);
  }
  Location open(const Listed& checkpoint) override { return hosts_->open(checkpoint); }
  Condition inspect(const Listed& checkpoint) override { return hosts_->inspect(checkpoint); }
  std::string reserve(const std::string& stream, const std::string& name, const std::string& token) override {
    return hosts_->reserve(stream, name, token);
  }
  Location begin(const std::string& stream, const std::string& token) override { return hosts_->begin(stream, token); }
  void abandon(const Location& draft) override { hosts_->abandon(draft); }
  Listed commit(const Location& draft, const std::string& stream, const std::string& name,
                Manifest& manifest) override {
    return hosts_->commit(draft, stream, name, manifest);
  }
  void set_alias(const std::string& stream, const std::string& alias, const std::string& name) override {
    hosts_->set_alias(stream, alias, name);
  }
  Listed mark(const Listed& occupant, const std::string& mark) override { return hosts_->mark(occupant, mark); }
  Path move_out(const Listed& checkpoint, const std::vector<std::string>& users_files) override {
    return hosts_->move_out(checkpoint, users_files);
  }
  Condition remove(const Listed& checkpoint) override { return hosts_->remove(checkpoint); }

 private:
  void run_rank(Group& group, const std::string& host, std::promise<HostsRepository*>& ready) {
    const HostMap map(group, host);
    Crew crew(group, map, store_, config_, kRunId, 0);
    crew.lead([&] {
      HostsRepository repository(crew, *home_);
      ready.set_value(&repository);
      ended_.wait();
    });
  }

  Store& store_;
  Config config_;
  Config no_streams_;
  std::unique_ptr<Repository> home_;
  HostsRepository* hosts_ = nullptr;
  std::promise<void> end_;
  std::future<void> ended_ = end_.get_future();
  std::jthread ranks_;
};

}  // namespace

RepositoryKind hosts_kind(const std::string& host_of_rank, int copies) {
  const std::set<char> hosts(host_of_rank.begin(), host_of_rank.end());
  const auto open = [=](Store& store, const RunAddress& address) {
    return std::make_unique<JobOnHosts>(store, address, host_of_rank, copies);
  };
  const auto lose_lease = [=](Store& store, const Path& run) {
    for (const char host : hosts) store.remove(disk_beside(run, {host}) / kRunId / kLockName);
  };
  const auto folders_of = [=](const Path& checkpoint) {
    const Path disk = checkpoint.parent_path().parent_path().parent_path();
    std::vector<Path> folders;
    folders.reserve(hosts.size());
    for (const char host : hosts) folders.push_back(disk_beside(disk, {host}) / checkpoint.lexically_relative(disk));
    return folders;
  };
  return {.name = "hosts_" + host_of_rank + "_copies_" + std::to_string(copies),
          .open = open,
          .is_on_hosts = true,
          .lose_lease = lose_lease,
          .folders_of = folders_of};
}

}  // namespace cairn::test
