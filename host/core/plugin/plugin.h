#pragma once

#include <memory>
#include <span>

#include "cairn/extensions.h"
#include "plugin/base_table.h"
#include "plugin/catalog_view.h"
#include "plugin/options.h"
#include "state/local_state.h"
#include "store/folder_reader.h"
#include "store/folder_writer.h"

namespace cairn {

/// A slice that a rank will write.
struct Item {
  size_t tensor = 0;
  Slice slice;
  Dtype dtype = kFloat32;
  std::string label;

  uint64_t bytes() const { return slice.count() * element_size(dtype); }
  bool operator==(const Item&) const = default;
};

/// Where the bytes of a rank's items come from. Thread-safe.
class ItemSource {
 public:
  virtual ~ItemSource() = default;
  /// The range is not empty, lies within the item, and has whole elements.
  virtual std::shared_ptr<const std::byte> acquire(size_t item, uint64_t offset, uint64_t count) = 0;
};

/// What a plugin wants to store differences from: see cairn_base_choice.
struct BaseChoice {
  enum class Kind : uint8_t { none, folder, last_full };

  Kind kind = Kind::none;
  Path folder;  ///< empty for the one that the weights came from
  uint64_t full_every = 0;
};

/// The host's implementation of the cairn_bases extension, for a save.
const cairn_base* base_of_save(const cairn_save* save);

/// An instance of a plugin, and the calls that write with it. One call at a time.
class Plugin {
 public:
  explicit Plugin(std::shared_ptr<const Library> library, const std::map<std::string, Value>& options = {},
                  const OptionTitle& title = std::identity());
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  const Library& library() const { return *library_; }
  void* instance() const { return instance_; }
  const BaseChoice& base_choice() const { return base_choice_; }

  /// All zero if the plugin does not have that extension.
  cairn_attachments attachments_extension() const;
  cairn_foreign foreign_extension() const;
  /// For a conversion, before `plan`.
  void preview(const std::vector<Attachment>& attachments);

  /// The items are valid slices of untied tensors.
  std::vector<Item> plan(const CatalogView& view);
  /// Gives the rank's result, for finalize.
  std::string save(const CatalogView& view, const std::vector<Item>& items, ItemSource& source, FolderWriter& folder,
                   BaseWeights* base = nullptr);
  void finalize(const CatalogView& view, const std::vector<std::string>& results,
                const std::vector<Attachment>& attachments, FolderWriter& folder);

  bool recognizes(const FolderReader& folder);
  bool can_unpack() const;
  void unpack(const FolderReader& source, FolderWriter& destination, BaseWeights* base = nullptr);

 private:
  BaseChoice ask_for_base() const;
  /// An attachment in a subfolder is given only to a plugin that asks for nested names.
  bool accepts(const Attachment& attachment) const;
  std::vector<const Attachment*> accepted(const std::vector<Attachment>& attachments) const;
  void warn_of_left_out(const std::vector<Attachment>& attachments);

  std::shared_ptr<const Library> library_;
  void* instance_ = nullptr;
  BaseChoice base_choice_;
  std::vector<std::string> warned_of_;
};

}  // namespace cairn
