#include "fake_host/host.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace cairn::test {
namespace {

using plugin::Error;
using plugin::Item;
using plugin::detail::call;

constexpr uint32_t kThreads = 2;

std::mutex log_mutex;
std::string logged;

void log(uint32_t /*level*/, const char* text) {
  const std::scoped_lock lock(log_mutex);
  logged.append(text).append("\n");
}

cairn_status parallel_for(uint64_t count, cairn_status (*task)(void*, uint64_t, cairn_message*), void* user,
                          cairn_message* message) {
  std::atomic<uint64_t> next = 0;
  std::atomic<cairn_status> first_failure = CAIRN_OK;
  const auto work = [&] {
    for (uint64_t i = next++; i < count; i = next++) {
      cairn_message own{};
      cairn_status none = CAIRN_OK;
      const cairn_status status = task(user, i, &own);
      if (status != CAIRN_OK && first_failure.compare_exchange_strong(none, status)) *message = own;
    }
  };
  std::vector<std::thread> others;
  for (uint64_t i = 1; i < std::min<uint64_t>(count, kThreads); ++i) others.emplace_back(work);
  work();
  for (std::thread& other : others) other.join();
  return first_failure;
}

cairn_status shared_runs(uint32_t dimensions, const cairn_slice* first, const cairn_slice* second,
                         cairn_status (*visit)(void*, const cairn_run*), void* user) {
  cairn_status status = CAIRN_OK;
  for_each_shared_run(Slice::from_abi(*first, dimensions), Slice::from_abi(*second, dimensions), [&](const Run& run) {
    if (status == CAIRN_OK) status = visit(user, &run);
  });
  return status;
}

int64_t integer_of(const cairn_option& option, const std::string& text) {
  if (option.type == CAIRN_OPTION_FLAG) return text == "true" ? 1 : 0;
  if (option.type == CAIRN_OPTION_TEXT) return 0;
  return std::stoll(text) * (text.ends_with("GB") ? 1'000'000'000 : 1);
}

template <typename Struct>
std::vector<const Struct*> pointers_to(const std::vector<Struct>& structs) {
  std::vector<const Struct*> pointers;
  pointers.reserve(structs.size());
  for (const Struct& one : structs) pointers.push_back(&one);
  return pointers;
}

/// One rank's side of a save.
struct Snapshot {
  std::vector<std::string> items;
  int loans = 0;
  std::string result;

  static cairn_status acquire(void* context, uint64_t item, uint64_t offset, uint64_t /*count*/, const void** data,
                              cairn_message* /*message*/) {
    ++static_cast<Snapshot*>(context)->loans;
    *data = static_cast<Snapshot*>(context)->items[item].data() + offset;
    return CAIRN_OK;
  }

  static void release(void* context, const void* /*data*/) { --static_cast<Snapshot*>(context)->loans; }

  static cairn_status set_result(void* context, const void* data, uint64_t count, cairn_message* /*message*/) {
    static_cast<Snapshot*>(context)->result.assign(static_cast<const char*>(data), count);
    return CAIRN_OK;
  }
};

}  // namespace

const cairn_host& fake_host() {
  static constexpr cairn_host kHost{
      sizeof(cairn_host), kThreads, log, parallel_for, shared_runs, [](const char*) -> const void* { return nullptr; }};
  return kHost;
}

std::string take_log() {
  const std::scoped_lock lock(log_mutex);
  return std::exchange(logged, {});
}

std::string failure_of(const std::function<void()>& body) {
  constexpr std::array kStatuses{"ok", "failed", "invalid", "damaged", "io error", "cancelled", "not found"};
  try {
    body();
  } catch (const Error& error) {
    return std::string(kStatuses.at(static_cast<size_t>(error.status()))) + ": " + error.what();
  }
  return {};
}

const cairn_plugin& load_plugin(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "cairn_plugin_entry");
  if (entry == nullptr) throw std::runtime_error(dlerror());
  return *reinterpret_cast<decltype(&cairn_plugin_entry)>(entry)();
}

Instance::Instance(const cairn_plugin& table, const Texts& options) : table_(table) {
  std::vector<cairn_value> values;
  for (const cairn_option* option : std::span(table.options, table.option_count)) {
    const char* text = options.contains(option->name) ? options.at(option->name).c_str() : option->default_value;
    const double number = option->type == CAIRN_OPTION_NUMBER ? std::stod(text) : 0;
    values.push_back({sizeof(cairn_value), integer_of(*option, text), number, text});
  }
  call(table.create, &fake_host(), pointers_to(values).data(), &instance_);
}

std::vector<Item> Instance::plan(State& state, uint32_t rank) const {
  struct Planned {
    const cairn_catalog& catalog;
    std::vector<Item> items;
  } planned{state.catalog(rank)};
  const auto add = [](void* context, const cairn_item* item, cairn_message*) -> cairn_status {
    Planned& into = *static_cast<Planned*>(context);
    into.items.push_back({item->tensor, item->dtype,
                          Slice::from_abi(item->slice, into.catalog.tensors[item->tensor]->dimensions),
                          item->label == nullptr ? "" : item->label});
    return CAIRN_OK;
  };
  const cairn_plan plan{sizeof plan, rank, &planned.catalog, &planned, add};
  call(table_.plan, instance_, &plan);
  return planned.items;
}

Folder Instance::save(State& state, const Texts& attachments, Folder folder) const {
  const cairn_sink sink = folder.sink();
  std::vector<Snapshot> snapshots(state.coordinates.size());
  std::vector<cairn_bytes> results;
  for (uint32_t rank = 0; rank < snapshots.size(); ++rank) {
    Snapshot& snapshot = snapshots[rank];
    const std::vector<Item> planned = plan(state, rank);
    std::vector<cairn_item> items;
    for (const Item& item : planned) {
      items.push_back({sizeof(cairn_item), item.dtype, item.tensor, item.slice.abi(), item.label.c_str()});
      snapshot.items.push_back(state.bytes(item.tensor, item.slice, item.dtype));
    }
    const auto pointers = pointers_to(items);
    const cairn_save save{sizeof save, rank,      &state.catalog(rank), items.size(),      pointers.data(),
                          &sink,       &snapshot, Snapshot::acquire,    Snapshot::release, Snapshot::set_result};
    cairn_message message{};
    const cairn_status status = table_.save(instance_, &save, &message);
    if (snapshot.loans != 0) throw std::logic_error("the plugin kept bytes that it had acquired");
    plugin::detail::check(status, message);
    results.push_back({snapshot.result.data(), snapshot.result.size()});
  }

  std::deque<std::string> models;
  std::vector<cairn_attachment> attached;
  for (const auto& [path, contents] : attachments) {
    const std::string& model = models.emplace_back(path.substr(0, path.find('/')));
    attached.push_back(
        {sizeof(cairn_attachment), model.c_str(), &path[model.size() + 1], contents.data(), contents.size()});
  }
  const auto pointers = pointers_to(attached);
  const cairn_finalize finalize{sizeof finalize, &state.catalog(0), results.data(),
                                &sink,           attached.size(),   pointers.data()};
  if (table_.finalize != nullptr) call(table_.finalize, instance_, &finalize);
  if (folder.open_files != 0) throw std::logic_error("the plugin left a file open");
  return folder;
}

bool Instance::probe(Folder& folder) const {
  const cairn_source source = folder.source();
  uint32_t recognized = 0;
  call(table_.probe, instance_, &source, &recognized);
  return recognized != 0;
}

Folder Instance::unpack(Folder& folder) const {
  Folder plain;
  const cairn_source source = folder.source();
  const cairn_sink sink = plain.sink();
  call(static_cast<const cairn_unpack*>(table_.extension(CAIRN_EXTENSION_UNPACK))->unpack, instance_, &source, &sink);
  return plain;
}

Opened::Opened(const Instance& instance, Folder& folder, State* state)
    : table_(instance.table_), source_(folder.source()) {
  const auto add_tensor = [](void* context, const cairn_tensor* tensor, cairn_message*) -> cairn_status {
    static_cast<Opened*>(context)->tensors.push_back(
        {tensor->name, plugin::shape_of(*tensor), tensor->dtype, tensor->role, tensor->model});
    return CAIRN_OK;
  };
  const auto add_attachment = [](void* context, const char* model, const char* name, const char* file,
                                 cairn_message*) -> cairn_status {
    static_cast<Opened*>(context)->attachments[std::string(model) + "/" + name] = file;
    return CAIRN_OK;
  };
  if (state != nullptr) tensors = state->tensors();
  const cairn_catalog* catalog = state == nullptr ? nullptr : &state->catalog(State::kReader);
  const cairn_open open{sizeof open, &source_, catalog, this, add_tensor, add_attachment};
  call(table_.open, instance.instance_, &open, &reader_);
}

std::vector<std::string> Opened::read(const std::vector<Wanted>& wanted) const {
  std::vector<std::string> bytes(wanted.size());
  std::vector<cairn_request> requests;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto& [tensor, slice] = wanted[i];
    bytes[i].resize(static_cast<size_t>(slice.count()) * element_size(tensors[tensor].dtype));
    if (slice.count() > 0) requests.push_back({sizeof(cairn_request), tensor, slice.abi(), bytes[i].data()});
  }
  call(table_.read, reader_, pointers_to(requests).data(), requests.size());
  return bytes;
}

std::string Opened::read_whole(uint64_t tensor) const {
  return read({{tensor, Slice::whole(tensors[tensor].shape)}}).front();
}

}  // namespace cairn::test
