#include "policy/placement.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace cairn {
namespace {

/// Each host is given a share of the copies to take. It cannot take a file that it has, so one that has many of the
/// files that are still to be placed must take its share of the others first.
class Placer {
 public:
  Placer(const std::vector<PlacedFile>& files, size_t copies, const std::vector<uint64_t>& load)
      : copies_(copies), hosts_(load.size()) {
    int64_t lacking = 0;  // the files that lack a copy
    int64_t to_place = 0;
    for (const PlacedFile& file : files) {
      if (file.holders.size() >= copies) continue;
      lacking += weight_of(file);
      to_place += weight_of(file) * static_cast<int64_t>(copies - file.holders.size());
      for (const int holder : file.holders) hosts_[holder].has += weight_of(file);
    }
    const auto share_at = [&](int64_t level, size_t host) {
      return std::clamp<int64_t>(level - static_cast<int64_t>(load[host]), 0, lacking - hosts_[host].has);
    };
    // The lowest level up to which the hosts must be filled.
    int64_t level = 0;
    for (int64_t high = lacking + static_cast<int64_t>(std::ranges::max(load)); level < high;) {
      const int64_t middle = std::midpoint(level, high);
      int64_t room = 0;
      for (size_t host = 0; host < hosts_.size(); ++host) room += share_at(middle, host);
      room < to_place ? level = middle + 1 : high = middle;
    }
    for (int host = 0; host < std::ssize(hosts_); ++host) {
      hosts_[host].share = share_at(level, host);
      by_share_.insert(share_key(host));
      by_urgency_.insert(urgency_key(host));
    }
  }

  /// The files must come heaviest first.
  Holders place(const PlacedFile& file) {
    if (file.holders.size() >= copies_) return {};
    Holders all = file.holders;
    while (all.size() < copies_) {
      const int host = choose(weight_of(file), all);
      all.push_back(host);
      subtract(host, &Host::share, weight_of(file));
    }
    for (const int holder : file.holders) subtract(holder, &Host::has, weight_of(file));
    return {all.begin() + std::ssize(file.holders), all.end()};
  }

 private:
  struct Host {
    int64_t share = 0;  ///< what it is still to take
    int64_t has = 0;    ///< of the files that are still to be placed
  };
  /// A number, negated so that the largest comes first, and the host.
  using Key = std::pair<int64_t, int>;

  static int64_t weight_of(const PlacedFile& file) { return std::max<int64_t>(static_cast<int64_t>(file.weight), 1); }
  Key share_key(int host) const { return {-hosts_[host].share, host}; }
  Key urgency_key(int host) const { return {-hosts_[host].share - hosts_[host].has, host}; }

  int choose(int64_t weight, const Holders& taken) {
    const auto is_free = [&](const Key& key) { return std::ranges::count(taken, key.second) == 0; };
    for (auto key = by_urgency_.begin(); (key = std::find_if(key, by_urgency_.end(), is_free)) != by_urgency_.end();) {
      if (2 * hosts_[key->second].share >= weight) return key->second;
      key = by_urgency_.erase(key);  // it is about full
    }
    return std::ranges::find_if(by_share_, is_free)->second;
  }

  void subtract(int host, int64_t Host::* count, int64_t weight) {
    by_share_.erase(share_key(host));
    const bool has_room = by_urgency_.erase(urgency_key(host)) > 0;
    hosts_[host].*count -= weight;
    by_share_.insert(share_key(host));
    if (has_room) by_urgency_.insert(urgency_key(host));
  }

  size_t copies_;
  std::vector<Host> hosts_;
  std::set<Key> by_share_;
  std::set<Key> by_urgency_;
};

}  // namespace

std::vector<Holders> place_copies(const std::vector<PlacedFile>& files, size_t copies,
                                  const std::vector<uint64_t>& load) {
  std::vector<size_t> heaviest_first(files.size());
  std::iota(heaviest_first.begin(), heaviest_first.end(), 0);
  std::ranges::stable_sort(heaviest_first, std::greater(), [&](size_t file) { return files[file].weight; });
  Placer placer(files, copies, load);
  std::vector<Holders> added(files.size());
  for (const size_t file : heaviest_first) added[file] = placer.place(files[file]);
  return added;
}

}  // namespace cairn
