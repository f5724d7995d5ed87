#include "plugin/plugin.h"

#include <unordered_map>

#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "cairn/small_floats.hpp"
#include "plugin/folder_tables.h"
#include "plugin/host_table.h"
#include "plugin/pointer_array.h"
#include "state/cast.h"

namespace cairn {
namespace {

/// A plugin that does not know a dtype might store it as another.
void require_known_dtypes(const Library& library, const Catalog& catalog) {
  if (library.table().abi_minor >= 3) return;
  for (const TensorInfo& tensor : catalog.entries()) {
    if (!is_later_dtype(tensor.dtype)) continue;
    fail(Kind::usage, "{} is {}, which the plugin {} is too old to know. Rebuild it with this Cairn, or use another.",
         tensor.title(), dtype_name(tensor.dtype), library.name());
  }
}

/// The host's side of a call to `plan`.
struct PlanCall {
  const Library& library;
  const Catalog& catalog;
  Boundary boundary{library.name()};
  std::vector<Item> items;

  void add(const cairn_item& given) {
    const std::string plugin = library.name();
    if (given.tensor >= catalog.size()) fail(Kind::failed, "{} planned a tensor that is not in the catalog", plugin);
    const TensorInfo& tensor = catalog[given.tensor];
    Item item{given.tensor, Slice::from_abi(given.slice, tensor.shape.size()), given.dtype, text_or_empty(given.label)};
    if (tensor.tied()) fail(Kind::failed, "{} planned {}, which is tied and has no data", plugin, tensor.title());
    if (!item.slice.fits(tensor.shape)) fail(Kind::failed, "{} planned a slice outside {}", plugin, tensor.title());
    if (library.resumable() ? item.dtype != tensor.dtype : !can_cast(tensor.dtype, item.dtype)) {
      fail(Kind::failed, "{} planned {} in a dtype that it may not be cast to", plugin, tensor.title());
    }
    items.push_back(std::move(item));
  }
};

/// The host's side of a call to `save`.
struct SaveCall {
  const std::vector<Item>& items;
  ItemSource& source;
  BaseWeights* base;
  Boundary boundary;
  BaseTable base_table{base, boundary};
  std::mutex mutex;
  std::unordered_multimap<const void*, std::shared_ptr<const std::byte>> lent;
  std::string result;

  const void* acquire(uint64_t index, uint64_t offset, uint64_t count) {
    if (index >= items.size() || offset > items[index].bytes() || count > items[index].bytes() - offset ||
        (offset | count) % element_size(items[index].dtype) != 0) {
      fail(Kind::failed, "the plugin asked for bytes that are not whole elements of a planned item");
    }
    if (count == 0) return "";
    std::shared_ptr<const std::byte> bytes = source.acquire(index, offset, count);
    const void* data = bytes.get();
    const std::scoped_lock lock(mutex);
    lent.emplace(data, std::move(bytes));
    return data;
  }

  void release(const void* data) {
    const std::scoped_lock lock(mutex);
    if (const auto found = lent.find(data); found != lent.end()) lent.erase(found);
  }
};

/// All zero if the plugin does not have it.
template <typename Extension>
Extension extension_of(const Library& library, const char* id) {
  const void* table = library.table().extension != nullptr ? library.table().extension(id) : nullptr;
  return table != nullptr ? copy_sized_struct(static_cast<const Extension*>(table)) : Extension{};
}

cairn_attachment attachment_abi(const Attachment* attachment) {
  return {sizeof(cairn_attachment), attachment->model.c_str(), attachment->name.c_str(), attachment->contents.data(),
          attachment->contents.size()};
}

cairn_status add_item(void* context, const cairn_item* item, cairn_message* message) {
  auto& planning = *static_cast<PlanCall*>(context);
  return planning.boundary.serve(message, [&] { planning.add(copy_sized_struct(item)); });
}

cairn_status acquire(void* context, uint64_t item, uint64_t offset, uint64_t count, const void** data,
                     cairn_message* message) {
  auto& saving = *static_cast<SaveCall*>(context);
  return saving.boundary.serve(message, [&] { *data = saving.acquire(item, offset, count); });
}

void release(void* context, const void* data) { static_cast<SaveCall*>(context)->release(data); }

cairn_status set_result(void* context, const void* data, uint64_t count, cairn_message* message) {
  auto& saving = *static_cast<SaveCall*>(context);
  return saving.boundary.serve(message, [&] {
    const std::scoped_lock lock(saving.mutex);
    saving.result.assign(static_cast<const char*>(data), count);
  });
}

}  // namespace

const cairn_base* base_of_save(const cairn_save* save) {
  return static_cast<SaveCall*>(save->context)->base_table.abi();
}

Plugin::Plugin(std::shared_ptr<const Library> library, const std::map<std::string, Value>& options,
               const OptionTitle& title)
    : library_(std::move(library)) {
  const std::vector<OptionValue> resolved = resolve_options(*library_, options, title);
  const PointerArray values(resolved, [](const OptionValue& value) {
    return cairn_value{sizeof(cairn_value), value.integer, value.number, value.text.c_str()};
  });
  const CreationScope scope(*library_);
  Boundary(library_->name()).call([&](cairn_message* message) {
    return library_->table().create(&host_table(), values.data(), &instance_, message);
  });
  base_choice_ = ask_for_base();
}

Plugin::~Plugin() { library_->table().destroy(instance_); }

cairn_attachments Plugin::attachments_extension() const {
  return extension_of<cairn_attachments>(*library_, CAIRN_EXTENSION_ATTACHMENTS);
}

cairn_foreign Plugin::foreign_extension() const {
  return extension_of<cairn_foreign>(*library_, CAIRN_EXTENSION_FOREIGN);
}

bool Plugin::accepts(const Attachment& attachment) const {
  return attachment.name.find('/') == std::string::npos || attachments_extension().nested != 0;
}

std::vector<const Attachment*> Plugin::accepted(const std::vector<Attachment>& attachments) const {
  std::vector<const Attachment*> accepted;
  for (const Attachment& attachment : attachments) {
    if (accepts(attachment)) accepted.push_back(&attachment);
  }
  return accepted;
}

void Plugin::warn_of_left_out(const std::vector<Attachment>& attachments) {
  // For a resumable plugin, the host keeps them all itself.
  if (library_->resumable()) return;
  std::vector<std::string> names;
  for (const Attachment& attachment : attachments) {
    const bool is_lost = library_->table().finalize == nullptr || !accepts(attachment);
    if (is_lost) names.push_back(attachment.model + "/" + attachment.name);
  }
  if (names.empty() || names == warned_of_) return;
  log::warning("the plugin {} cannot store these side files, so they are left out: {}", library_->name(),
               join_some(names, 200));
  warned_of_ = std::move(names);
}

void Plugin::preview(const std::vector<Attachment>& attachments) {
  const cairn_attachments extension = attachments_extension();
  if (extension.preview == nullptr) return;
  const std::vector<const Attachment*> given = accepted(attachments);
  const PointerArray attached(given, attachment_abi);
  Boundary(library_->name()).call([&](cairn_message* message) {
    return extension.preview(instance_, attached.data(), given.size(), message);
  });
}

std::vector<Item> Plugin::plan(const CatalogView& view) {
  library_->require_writable();
  require_known_dtypes(*library_, view.catalog());
  PlanCall planning{*library_, view.catalog()};
  const cairn_plan call{sizeof(cairn_plan), static_cast<uint32_t>(view.rank()), view.abi(), &planning, add_item};
  planning.boundary.call([&](cairn_message* message) { return library_->table().plan(instance_, &call, message); });
  return std::move(planning.items);
}

std::string Plugin::save(const CatalogView& view, const std::vector<Item>& items, ItemSource& source,
                         FolderWriter& folder, BaseWeights* base) {
  library_->require_writable();
  SaveCall saving{items, source, base, Boundary(library_->name())};
  const SinkTable sink(folder, saving.boundary);
  const PointerArray planned(items, [](const Item& item) {
    return cairn_item{sizeof(cairn_item), item.dtype, item.tensor, item.slice.abi(), item.label.c_str()};
  });
  const cairn_save call{.size = sizeof(cairn_save),
                        .rank = static_cast<uint32_t>(view.rank()),
                        .catalog = view.abi(),
                        .item_count = items.size(),
                        .items = planned.data(),
                        .sink = sink.abi(),
                        .context = &saving,
                        .acquire = acquire,
                        .release = release,
                        .set_result = set_result};
  saving.boundary.call([&](cairn_message* message) { return library_->table().save(instance_, &call, message); });
  return std::move(saving.result);
}

void Plugin::finalize(const CatalogView& view, const std::vector<std::string>& results,
                      const std::vector<Attachment>& attachments, FolderWriter& folder) {
  for (const Attachment& attachment : attachments) {
    if (attachment.contents.size() <= kMaxWholeFileSize) continue;
    fail(Kind::usage, "the attachment '{}' is larger than the limit of {}. Track it as a tensor.", attachment.name,
         format_size(kMaxWholeFileSize));
  }
  warn_of_left_out(attachments);
  if (library_->table().finalize == nullptr) return;
  Boundary boundary(library_->name());
  const SinkTable sink(folder, boundary);
  std::vector<cairn_bytes> bytes;
  bytes.reserve(results.size());
  for (const std::string& result : results) bytes.push_back({result.data(), result.size()});
  const std::vector<const Attachment*> given = accepted(attachments);
  const PointerArray attached(given, attachment_abi);
  const cairn_finalize call{sizeof(cairn_finalize), view.abi(),     bytes.data(), sink.abi(),
                            given.size(),           attached.data()};
  boundary.call([&](cairn_message* message) { return library_->table().finalize(instance_, &call, message); });
}

bool Plugin::recognizes(const FolderReader& folder) {
  if (!library_->readable() || library_->table().probe == nullptr) return false;
  // An older plugin would answer for the whole folder, and read something else than what the user chose.
  const bool has_choice = !folder.source().file.empty() || !folder.source().part.empty();
  if (has_choice && library_->table().abi_minor < 3) return false;
  Boundary boundary(library_->name());
  const SourceTable source(folder, boundary);
  uint32_t recognized = 0;
  boundary.call(
      [&](cairn_message* message) { return library_->table().probe(instance_, source.abi(), &recognized, message); });
  return recognized != 0;
}

BaseChoice Plugin::ask_for_base() const {
  const auto delta = extension_of<cairn_delta>(*library_, CAIRN_EXTENSION_DELTA);
  // A resumable plugin gets no base, since resuming must never depend on a second folder.
  if (delta.choose_base == nullptr || library_->resumable()) return {};
  cairn_base_choice choice{sizeof(cairn_base_choice)};
  delta.choose_base(instance_, &choice);
  if (choice.kind > CAIRN_BASE_LAST_FULL) return {};
  return {static_cast<BaseChoice::Kind>(choice.kind), expand_home(text_or_empty(choice.folder)), choice.full_every};
}

bool Plugin::can_unpack() const {
  return extension_of<cairn_unpack>(*library_, CAIRN_EXTENSION_UNPACK).unpack != nullptr;
}

void Plugin::unpack(const FolderReader& source, FolderWriter& destination, BaseWeights* base) {
  Boundary boundary(library_->name());
  const SourceTable from(source, boundary, base);
  const SinkTable to(destination, boundary);
  const auto table = extension_of<cairn_unpack>(*library_, CAIRN_EXTENSION_UNPACK);
  boundary.call([&](cairn_message* message) { return table.unpack(instance_, from.abi(), to.abi(), message); });
}

}  // namespace cairn
