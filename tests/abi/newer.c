/* The frozen plugin SOURCE as a later minor version might have it. Every struct that may grow has done so and has
 * its new fields set, and there are a capability and an option type that this host has never heard of. */
#define LATER_FIELDS .later = {UINT64_MAX, [LATER_WORDS - 1] = UINT64_MAX}
#define cairn_plugin_entry frozen_entry
#include SOURCE  // NOLINT(bugprone-suspicious-include)
#undef cairn_plugin_entry

_Static_assert(sizeof(cairn_item) > LATER_WORDS * sizeof(uint64_t), "the header has not grown");

static const cairn_option list_option = {
    .size = sizeof list_option, .type = 1000, .name = "list", .default_value = "a,b", LATER_FIELDS};

static cairn_status create_with_list(const cairn_host* given, const cairn_value* const* values, void** instance,
                                     cairn_message* message) {
  if (given->size >= sizeof(cairn_host)) return fail(message, CAIRN_FAILED, "the host claims fields that it lacks");
  if (strchr(values[frozen_entry()->option_count]->text, ',') == NULL)
    return fail(message, CAIRN_INVALID, "that is no list");
  return create(given, values, instance, message);
}

static const cairn_option* more_options[(sizeof options / sizeof options[0]) + 1];
static cairn_plugin plugin;

__attribute__((constructor)) static void make_table(void) {
  plugin = *frozen_entry();
  for (uint32_t i = 0; i < plugin.option_count; ++i) more_options[i] = options[i];
  more_options[plugin.option_count++] = &list_option;
  plugin.options = more_options;
  plugin.capabilities |= 1U << 30U;
  plugin.create = create_with_list;
}

const cairn_plugin* cairn_plugin_entry(void) { return &plugin; }
