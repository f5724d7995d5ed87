#include "repository/split_repository.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/fail.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "repository/listing.h"

namespace cairn {
namespace {

class SplitRepository final : public Repository {
 public:
  SplitRepository(const RunAddress& address, const OpenPlace& open) {
    add_place(address.config, address.path, address.key);
    for (const Stream& stream : address.config.streams) {
      const Path path = parent_folder_of(stream, address.config);
      const auto known = std::ranges::find_if(
          places_, [&](const Place& place) { return normal_path(place.path) == normal_path(path); });
      Place& place = known != places_.end() ? *known : add_place(address.config, path, stream_key(stream, "dir"));
      place.config.streams.push_back(stream);
      place_of_[stream.id] = &place;
    }
    for (Place& place : places_) place.repository = open({place.config, place.path, address.patience, place.key});
  }

  const RunSite& site() const override { return site_; }
  void lease() override { start_with(&Repository::lease); }
  void check_lease() override { start_with(&Repository::check_lease); }

  void claim() override {
    for (Place& place : places_) place.repository->claim();
  }

  void require_lease() override {
    for (Place& place : places_) place.repository->require_lease();
  }

  std::optional<RunRecord> read_record() override { return home().read_record(); }
  void write_record(const RunRecord& record) override { home().write_record(record); }
  void write_file(const std::string& name, std::string_view text) override { home().write_file(name, text); }

  const std::vector<Listed>& list() const override { return listed_; }

  bool refresh(const std::vector<Listed>& recheck) override {
    // If one place fails, what those before it have found is still news at the next call.
    for (Place& place : places_) {
      std::vector<Listed> its_own = recheck;
      std::erase_if(its_own, [&](const Listed& one) { return !place.holds(one.path); });
      has_news_ = and_list_again([&] { return place.repository->refresh(its_own); }) || has_news_;
    }
    return std::exchange(has_news_, false);
  }

  Occupant look_up(const std::string& stream, const std::string& name) override {
    return of(stream).look_up(stream, name);
  }
  Location open(const Listed& checkpoint) override { return holding(checkpoint.path).open(checkpoint); }
  Condition inspect(const Listed& checkpoint) override { return holding(checkpoint.path).inspect(checkpoint); }

  std::string reserve(const std::string& stream, const std::string& name, const std::string& token) override {
    return of(stream).reserve(stream, name, token);
  }

  Location begin(const std::string& stream, const std::string& token) override {
    return of(stream).begin(stream, token);
  }
  void abandon(const Location& draft) override { holding(draft.path).abandon(draft); }

  Listed commit(const Location& draft, const std::string& stream, const std::string& name,
                Manifest& manifest) override {
    return and_list_again([&] { return of(stream).commit(draft, stream, name, manifest); });
  }

  void set_alias(const std::string& stream, const std::string& alias, const std::string& name) override {
    // The run folder may have checkpoints from before the stream got its `dir`, and no alias leads there.
    const bool is_there = std::ranges::count(of(stream).list(), stream + "/" + name, &Listed::short_name) > 0;
    of(stream).set_alias(stream, alias, is_there ? name : "");
  }

  Listed mark(const Listed& occupant, const std::string& mark) override {
    return and_list_again([&] { return holding(occupant.path).mark(occupant, mark); });
  }

  Path move_out(const Listed& checkpoint, const std::vector<std::string>& users_files) override {
    return holding(checkpoint.path).move_out(checkpoint, users_files);
  }

  Condition remove(const Listed& checkpoint) override {
    return and_list_again([&] { return holding(checkpoint.path).remove(checkpoint); });
  }

 private:
  struct Place {
    Path path;
    std::string key;
    Config config;  ///< with only the streams that lie here
    std::unique_ptr<Repository> repository;

    bool holds(const Path& inner) const { return lies_within(normal_path(inner), normal_path(path)); }
  };

  Place& add_place(Config config, const Path& path, const std::string& key) {
    config.streams.clear();
    return places_.emplace_back(Place{path, key, std::move(config)});
  }

  Repository& home() { return *places_.front().repository; }
  Repository& of(const std::string& stream) { return *place_of_.at(stream)->repository; }

  Repository& holding(const Path& path) {
    for (Place& place : places_) {
      if (place.holds(path)) return *place.repository;
    }
    fail(Kind::failed, "{} is in none of this run's folders", path.string());
  }

  void start_with(void (Repository::*take_or_check)()) {
    for (Place& place : places_) (*place.repository.*take_or_check)();
    site_ = home().site();
    for (const auto& [stream, place] : place_of_) {
      site_.streams.insert(stream);
      // A copy of the run folder has the same config, and so leads to the same stream.
      if (place != &places_.front()) site_.streams_elsewhere.insert(stream);
    }
  }

  template <typename Change>
  std::invoke_result_t<Change> and_list_again(const Change& change) {
    auto result = change();
    listed_.clear();
    for (const Place& place : places_) {
      const std::vector<Listed>& more = place.repository->list();
      const auto added = listed_.insert(listed_.end(), more.begin(), more.end());
      std::inplace_merge(listed_.begin(), added, listed_.end(), is_older);
    }
    return result;
  }

  std::deque<Place> places_;                ///< the run folder first
  std::map<std::string, Place*> place_of_;  ///< by stream
  RunSite site_;
  std::vector<Listed> listed_;
  bool has_news_ = false;
};

}  // namespace

std::unique_ptr<Repository> make_split_repository(const RunAddress& address, const OpenPlace& open) {
  return std::make_unique<SplitRepository>(address, open);
}

}  // namespace cairn
