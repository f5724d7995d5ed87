// The Cairn plugin ABI for C++20. A plugin is a class, exported with one line:
//
//     class Mine {
//      public:
//       static constexpr Info kInfo{.name = "mine", .version = "1.0", .description = "...", .resumable = true};
//       static constexpr std::array kOptions{size_option(...)};    // optional
//       Mine(Host host, const Options& options);                   // optional
//
//       void plan(const Plan& plan);                               // a plugin that only reads has neither
//       void save(const Save& save);
//       void finalize(const Finalize& finalize);                   // optional
//
//       bool probe(const Source& source);                          // optional
//       Reader open(const Open& open);                             // optional; Reader has read(Requests)
//
//       void unpack(const Source& source, const Sink& sink);       // optional: CAIRN_EXTENSION_UNPACK
//       BaseChoice choose_base();                                  // optional: CAIRN_EXTENSION_DELTA
//       void preview_attachments(AttachmentList attachments);      // optional: CAIRN_EXTENSION_ATTACHMENTS
//       static const void* extension(std::string_view id);         // optional: any other
//     };
//     CAIRN_EXPORT_PLUGIN(Mine)
//
// The Reader may also have `std::vector<EmbeddedAttachment> embedded_attachments()`. For CAIRN_EXTENSION_FOREIGN, it
// may have `std::string_view foreign_contents()`, and the pair `void defer_checks() noexcept`, `void finish_checks()`.
//
// plugin.h says when each is called, and on which thread. To fail, throw Error. Host functions throw
// it too, and no exception reaches the host.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <type_traits>

#include "cairn/extensions.h"
#include "cairn/plugin/base.hpp"
#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "cairn/plugin/options.hpp"
#include "cairn/plugin/saving.hpp"

namespace cairn::plugin {

struct Info {
  const char* name;  ///< NAME, for the file libcairn_NAME.so
  const char* version;
  const char* description;
  bool resumable = false;           ///< stores every tensor in its own dtype, and reads it back
  bool nested_attachments = false;  ///< takes attachments with names such as "1_Pooling/config.json"
};

namespace detail {

/// The C functions that stand for the members of `Plugin`. A member is detected by its name alone, so
/// that one with the wrong parameters fails to compile instead of being left out.
template <typename Plugin>
class Exported {
 public:
  static constexpr cairn_plugin table() {
    constexpr bool kReadable = requires { &Plugin::open; };
    static_assert(kReadable || !Plugin::kInfo.resumable, "a resumable plugin needs `open`");

    cairn_plugin table{};
    table.size = sizeof table;
    table.abi_major = CAIRN_ABI_MAJOR;
    table.abi_minor = CAIRN_ABI_MINOR;
    table.name = Plugin::kInfo.name;
    table.version = Plugin::kInfo.version;
    table.description = Plugin::kInfo.description;
    table.capabilities = (kReadable ? CAIRN_READABLE : 0) | (Plugin::kInfo.resumable ? CAIRN_RESUMABLE : 0);
    table.option_count = kOptionPointers.size();
    table.options = kOptionPointers.empty() ? nullptr : kOptionPointers.data();
    table.create = create;
    table.destroy = destroy;
    if constexpr (kWrites || !kReadable || Plugin::kInfo.resumable) {
      table.plan = plan;
      table.save = save;
    }
    if constexpr (requires { &Plugin::finalize; }) table.finalize = finalize;
    if constexpr (requires { &Plugin::probe; }) table.probe = probe;
    if constexpr (kReadable) {
      using Reader = decltype(std::declval<Plugin&>().open(std::declval<Open>()));
      table.open = open<Reader>;
      table.read = read<Reader>;
      table.close = close<Reader>;
    }
    if constexpr (kUnpacks || kChoosesBase || kHandlesAttachments || kForeign || kExtends) table.extension = extension;
    return table;
  }

 private:
  // A plugin with overloads of these has no address to take, so the calls count too.
  static constexpr bool kWrites = requires { &Plugin::plan; } || requires { &Plugin::save; } ||
                                  requires(Plugin& plugin, Save call) { plugin.save(call); };
  static constexpr bool kUnpacks = requires { &Plugin::unpack; };
  static constexpr bool kChoosesBase = requires { &Plugin::choose_base; };
  static constexpr bool kPreviews = requires { &Plugin::preview_attachments; };
  static constexpr bool kEmbeds = requires(Plugin& plugin, Open call) { plugin.open(call).embedded_attachments(); };
  static constexpr bool kHandlesAttachments = Plugin::kInfo.nested_attachments || kPreviews || kEmbeds;
  static constexpr bool kHasContents = requires(Plugin& plugin, Open call) { plugin.open(call).foreign_contents(); };
  static constexpr bool kDefersChecks = requires(Plugin& plugin, Open call) { plugin.open(call).defer_checks(); };
  static constexpr bool kForeign = kHasContents || kDefersChecks;
  static constexpr bool kExtends = requires { &Plugin::extension; };

  static constexpr std::span<const cairn_option> kOptions = []() -> std::span<const cairn_option> {
    if constexpr (requires { Plugin::kOptions; }) return Plugin::kOptions;
    return {};
  }();

  static constexpr auto kOptionPointers = [] {
    std::array<const cairn_option*, kOptions.size()> pointers{};
    for (size_t i = 0; i != pointers.size(); ++i) pointers[i] = &kOptions[i];
    return pointers;
  }();

  static Plugin& self(void* instance) { return *static_cast<Plugin*>(instance); }

  static cairn_status create(const cairn_host* host, const cairn_value* const* values, void** instance,
                             cairn_message* message) {
    return guard(message, [&] {
      if constexpr (std::is_constructible_v<Plugin, Host, Options>) {
        *instance = new Plugin(Host(*host), Options(kOptions, values));
      } else {
        *instance = new Plugin();
      }
    });
  }

  static void destroy(void* instance) noexcept { delete static_cast<Plugin*>(instance); }

  static cairn_status plan(void* instance, const cairn_plan* plan, cairn_message* message) {
    return guard(message, [&] { self(instance).plan(Plan(*plan)); });
  }

  static cairn_status save(void* instance, const cairn_save* save, cairn_message* message) {
    return guard(message, [&] { self(instance).save(Save(*save)); });
  }

  static cairn_status finalize(void* instance, const cairn_finalize* finalize, cairn_message* message) {
    return guard(message, [&] { self(instance).finalize(Finalize(*finalize)); });
  }

  static cairn_status probe(void* instance, const cairn_source* source, uint32_t* recognized, cairn_message* message) {
    return guard(message, [&] { *recognized = self(instance).probe(Source(*source)) ? 1 : 0; });
  }

  template <typename Reader>
  static cairn_status open(void* instance, const cairn_open* open, void** reader, cairn_message* message) {
    return guard(message, [&] { *reader = new Reader(self(instance).open(Open(*open))); });
  }

  template <typename Reader>
  static cairn_status read(void* reader, const cairn_request* const* requests, uint64_t count, cairn_message* message) {
    return guard(message, [&] { static_cast<Reader*>(reader)->read(Requests(requests, count)); });
  }

  template <typename Reader>
  static void close(void* reader) noexcept {
    delete static_cast<Reader*>(reader);
  }

  static cairn_status unpack(void* instance, const cairn_source* source, const cairn_sink* sink,
                             cairn_message* message) {
    return guard(message, [&] { self(instance).unpack(Source(*source), Sink(*sink)); });
  }

  /// The ABI has no way to fail here, so a plugin that throws gets no base.
  static void choose_base(void* instance, cairn_base_choice* choice) noexcept {
    cairn_message ignored;
    guard(&ignored, [&] {
      const BaseChoice chosen = self(instance).choose_base();
      choice->kind = chosen.kind;
      choice->folder = chosen.folder;
      choice->full_every = chosen.full_every;
    });
  }

  static cairn_status preview(void* instance, const cairn_attachment* const* attachments, uint64_t count,
                              cairn_message* message) {
    return guard(message, [&] { self(instance).preview_attachments(AttachmentList(attachments, count)); });
  }

  static cairn_status embedded(void* reader, cairn_status (*visit)(void*, const cairn_attachment*), void* user,
                               cairn_message* message) {
    using Reader = decltype(std::declval<Plugin&>().open(std::declval<Open>()));
    return guard(message, [&] {
      for (const EmbeddedAttachment& one : static_cast<Reader*>(reader)->embedded_attachments()) {
        const Attachment lent{sizeof(Attachment), one.model.c_str(), one.name.c_str(), one.contents.data(),
                              one.contents.size()};
        const cairn_status status = visit(user, &lent);
        if (status != CAIRN_OK) throw Error(status, "the host refused the attachment " + one.name);
      }
    });
  }

  static constexpr cairn_attachments attachments_table() {
    cairn_attachments table{sizeof(cairn_attachments), Plugin::kInfo.nested_attachments ? 1U : 0U, nullptr, nullptr};
    if constexpr (kPreviews) table.preview = preview;
    if constexpr (kEmbeds) table.embedded = embedded;
    return table;
  }

  static constexpr cairn_foreign foreign_table() {
    using Reader = decltype(std::declval<Plugin&>().open(std::declval<Open>()));
    cairn_foreign table{sizeof(cairn_foreign), nullptr, nullptr, nullptr};
    if constexpr (kHasContents) {
      table.contents = [](void* reader, cairn_bytes* json, cairn_message* message) {
        return guard(message, [&] {
          const std::string_view text = static_cast<Reader*>(reader)->foreign_contents();
          *json = {text.data(), text.size()};
        });
      };
    }
    if constexpr (kDefersChecks) {
      table.defer_checks = [](void* reader) noexcept { static_cast<Reader*>(reader)->defer_checks(); };
      table.finish_checks = [](void* reader, cairn_message* message) {
        return guard(message, [&] { static_cast<Reader*>(reader)->finish_checks(); });
      };
    }
    return table;
  }

  static const void* extension(const char* id) noexcept {
    if constexpr (kForeign) {
      static constexpr cairn_foreign kForeignTable = foreign_table();
      if (std::string_view(id) == CAIRN_EXTENSION_FOREIGN) return &kForeignTable;
    }
    if constexpr (kUnpacks) {
      static constexpr cairn_unpack kUnpack{sizeof(cairn_unpack), unpack};
      if (std::string_view(id) == CAIRN_EXTENSION_UNPACK) return &kUnpack;
    }
    if constexpr (kChoosesBase) {
      static constexpr cairn_delta kDelta{sizeof(cairn_delta), choose_base};
      if (std::string_view(id) == CAIRN_EXTENSION_DELTA) return &kDelta;
    }
    if constexpr (kHandlesAttachments) {
      static constexpr cairn_attachments kAttachments = attachments_table();
      if (std::string_view(id) == CAIRN_EXTENSION_ATTACHMENTS) return &kAttachments;
    }
    const void* found = nullptr;
    if constexpr (kExtends) {
      cairn_message ignored;
      guard(&ignored, [&] { found = Plugin::extension(id); });
    }
    return found;
  }
};

}  // namespace detail

/// The table that stands for a plugin class.
template <typename Plugin>
inline constexpr cairn_plugin kTable = detail::Exported<Plugin>::table();

}  // namespace cairn::plugin

/// Defines the library's one exported function. Use it once, outside any namespace.
#define CAIRN_EXPORT_PLUGIN(Plugin) \
  extern "C" const cairn_plugin* cairn_plugin_entry() { return &::cairn::plugin::kTable<Plugin>; }
