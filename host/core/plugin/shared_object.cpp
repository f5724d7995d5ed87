#include "plugin/shared_object.h"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include "base/fail.h"
#include "cairn/storage.h"

namespace cairn {

struct SharedObject::Handle {
  boost::dll::shared_library library;
};

SharedObject::SharedObject(const Path& file) : file_(normal_path(file)), handle_(std::make_shared<Handle>()) {
  namespace mode = boost::dll::load_mode;
  try {
    handle_->library.load(file_, mode::rtld_now | mode::rtld_local);
  } catch (const std::exception& error) {
    fail(Kind::usage, "cannot load {} as a plugin: {}", file_.string(), error.what());
  }
}

bool SharedObject::exports(const char* entry) const { return handle_->library.has(entry); }

template <typename Table>
const Table& SharedObject::table_from(const char* entry) const {
  if (exports(entry)) {
    const Table* const table = handle_->library.get<const Table*()>(entry)();
    if (table == nullptr) fail(Kind::usage, "{} is a broken plugin: {} gave no table", file_.string(), entry);
    return *table;
  }
  if (exports(kStorageEntry)) {
    fail(Kind::usage,
         "{} is a storage plugin, and no file format. To save there, put a URL in run.dir. To check it, give "
         "`cairn plugins check` a --url.",
         file_.string());
  }
  if (exports(kFormatEntry)) fail(Kind::usage, "{} is a file format, and serves no URLs", file_.string());
  fail(Kind::usage, "{} is a library but no Cairn plugin: it does not export {}", file_.string(), entry);
}

template const cairn_plugin& SharedObject::table_from(const char* entry) const;
template const cairn_storage& SharedObject::table_from(const char* entry) const;

void SharedObject::require_abi(const char* abi, int major, int minor, int host_major, int host_minor) const {
  if (major == host_major) return;
  fail(Kind::usage,
       "{} was built for {} ABI {}.{}, but this Cairn has ABI {}.{}. Rebuild it against this Cairn's plugin_api.",
       file_.string(), abi, major, minor, host_major, host_minor);
}

void SharedObject::require(bool is_present, std::string_view what) const {
  if (!is_present) fail(Kind::usage, "{} is a broken plugin: its table lacks {}", file_.string(), what);
}

Path folder_of_the_core() { return boost::dll::this_line_location().parent_path(); }

}  // namespace cairn
