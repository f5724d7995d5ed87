#pragma once

#include "plugin/folder_tables.h"
#include "plugin/plugin.h"

namespace cairn {

/// Asks for a slice of a stored, untied tensor, in its stored dtype.
struct Request {
  size_t tensor = 0;
  Slice slice;
  std::byte* destination = nullptr;
};

/// Where a tensor's elements come from: the tensor with this index in a reader's catalog, or else one number.
struct TensorSource {
  std::optional<size_t> tensor;
  int64_t number = 0;  ///< for a scalar of int64
};

/// A folder that a plugin has opened. One call at a time.
class Reader {
 public:
  struct AttachmentFile {
    std::string model;
    std::string name;
    std::string file;
  };

  /// With no `catalog`, the plugin says what the folder holds. The folder and the base must outlive this.
  Reader(std::shared_ptr<const Library> library, const FolderReader& folder, std::shared_ptr<const Catalog> catalog,
         BaseWeights* base = nullptr);

  Plugin& plugin() { return plugin_; }
  const std::shared_ptr<const Catalog>& catalog() const { return catalog_; }
  const std::vector<AttachmentFile>& attachments() const { return attachments_; }
  /// The attachments that have no file of their own.
  std::vector<Attachment> embedded_attachments() const;

  /// All that another program's checkpoint holds, as a nested value. Empty if it has only weights.
  std::string_view foreign_contents() const;
  /// Makes `catalog` the reader's own, with a source in the present one for each tensor. At most once.
  void present_as(std::shared_ptr<const Catalog> catalog, std::vector<TensorSource> sources);

  void read(std::vector<Request> requests);
  /// Runs `work`, in which a plugin may verify bytes later than read() gives them, and so need not read any twice.
  /// Rely on nothing that was read until this has returned.
  void with_deferred_checks(const std::function<void()>& work);

 private:
  static cairn_status add_tensor(void* context, const cairn_tensor* tensor, cairn_message* message);
  static cairn_status add_attachment(void* context, const char* model, const char* name, const char* file,
                                     cairn_message* message);
  void adopt_described();
  void ask_for_sources(std::vector<Request>& requests) const;

  Plugin plugin_;
  mutable Boundary boundary_;
  SourceTable source_;
  std::shared_ptr<const Catalog> catalog_;
  std::optional<CatalogView> view_;
  std::vector<Catalog::Entry> described_;
  /// For a described folder, the plugin's index of each tensor in the catalog.
  std::vector<uint64_t> plugin_index_;
  std::shared_ptr<const Catalog> original_;  ///< after present_as(), the catalog from before it
  std::vector<TensorSource> sources_;
  std::vector<AttachmentFile> attachments_;
  std::unique_ptr<void, void (*)(void*)> reader_;
};

/// Whether it can be an attachment's name: a plain file name that is not the host's.
bool is_attachment_name(const std::string& name);
/// The same for one that came with a model, which may lie in a subfolder.
bool is_attachment_path(const std::string& name);

/// Throws for a file that is too large for the host to read whole.
void check_whole_file(const FolderReader& folder, const std::string& name);

}  // namespace cairn
