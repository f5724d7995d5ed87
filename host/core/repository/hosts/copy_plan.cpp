#include "repository/hosts/copy_plan.h"

#include <algorithm>
#include <numeric>

#include "store/earlier_file.h"

namespace cairn {
namespace {

std::vector<int> earlier_receivers(const CopyPlan& earlier, const FileRecord& file) {
  const auto name_of = [](const PlannedFile& one) -> const std::string& { return one.file.name; };
  const auto found = std::ranges::lower_bound(earlier, file.name, {}, name_of);
  if (found == earlier.end() || found->file.name != file.name || found->file.rank != file.rank) return {};
  return found->receivers;
}

/// Adds a receiver to each file for each of its `receiving_hosts`, so that a host's ranks take about equal shares.
void add_receivers(CopyPlan& plan, const std::vector<Holders>& receiving_hosts, const HostMap& hosts) {
  const auto weight_at = [&](size_t index) { return weight_of_file(plan[index].file.size); };
  std::vector<size_t> heaviest_first(plan.size());
  std::iota(heaviest_first.begin(), heaviest_first.end(), 0);
  std::ranges::stable_sort(heaviest_first, std::greater(), weight_at);

  std::vector<uint64_t> load(hosts.rank_count());
  for (const size_t index : heaviest_first) {
    for (const int host : receiving_hosts[index]) {
      const uint32_t rank = std::ranges::min(hosts.ranks_on(host), {}, [&](uint32_t one) { return load[one]; });
      load[rank] += weight_at(index);
      plan[index].receivers.push_back(static_cast<int>(rank));
    }
  }
}

}  // namespace

uint64_t weight_of_file(uint64_t size) {
  constexpr uint64_t kUnit = uint64_t{64} << 10;
  return round_up(size, kUnit) / kUnit;
}

CopyPlan plan_copies(const std::vector<FileRecord>& files, const HostMap& hosts, size_t copies,
                     const CopyPlan& earlier) {
  CopyPlan plan;
  std::vector<PlacedFile> placed;
  std::vector<uint64_t> load(hosts.count());
  for (const FileRecord& file : files) {
    plan.push_back({{file.name, file.size, file.rank}, earlier_receivers(earlier, file)});
    placed.push_back({weight_of_file(file.size), {hosts.host_of(file.rank)}});
    for (const int rank : plan.back().receivers) {
      placed.back().holders.push_back(hosts.host_of(rank));
      load[hosts.host_of(rank)] += placed.back().weight;
    }
  }
  add_receivers(plan, place_copies(placed, copies, load), hosts);
  return plan;
}

CopyPlan plan_lost_copies(const std::vector<FileRecord>& files, const std::vector<ScarceFile>& scarce,
                          const HostMap& hosts) {
  CopyPlan plan;
  for (const FileRecord& file : files) plan.push_back({{file.name, file.size, file.rank}});
  std::vector<Holders> receiving_hosts(files.size());
  for (const ScarceFile& file : scarce) receiving_hosts.at(file.index) = file.receivers;
  add_receivers(plan, receiving_hosts, hosts);
  return plan;
}

MirrorRoutes routes_of_rank(const CopyPlan& plan, int rank, uint64_t sharing_threshold) {
  MirrorRoutes routes;
  for (const auto& [file, receivers] : plan) {
    if (!is_worth_sharing(file, sharing_threshold)) continue;
    for (const int receiver : receivers) {
      if (file.rank == rank) routes.outgoing[receiver].push_back(file.name);
      if (receiver == rank) routes.incoming[file.rank].push_back(file.name);
    }
  }
  return routes;
}

}  // namespace cairn
