/* A resumable plugin in which the first replica of each slice writes it. In the file "notes" it shows what the host
 * has told it: its options, then each rank's coordinates. */
#include "support.h"

enum { NOTE_CAPACITY = 256 };

#define OPTION(kind, option, value) \
  &(const cairn_option){            \
      .size = sizeof(cairn_option), .type = (kind), .name = (option), .default_value = (value), LATER_FIELDS}

static const cairn_option* const options[] = {
    OPTION(CAIRN_OPTION_FLAG, "flag", "false"), OPTION(CAIRN_OPTION_INTEGER, "integer", "-3"),
    OPTION(CAIRN_OPTION_NUMBER, "number", "0.5"), OPTION(CAIRN_OPTION_TEXT, "text", "plain"),
    OPTION(CAIRN_OPTION_SIZE, "size", "1KiB")};

/* An instance is the first line of the notes. */
static cairn_status create(const cairn_host* given, const cairn_value* const* values, void** instance,
                           cairn_message* message) {
  host = given;
  if (host->extension("no such extension") != NULL) return fail(message, CAIRN_FAILED, "the host knows too much");
  host->log(CAIRN_LOG_DEBUG, "a frozen plugin has started");
  *instance = malloc(NOTE_CAPACITY);
  if (*instance == NULL) return fail(message, CAIRN_FAILED, "out of memory");
  snprintf(*instance, NOTE_CAPACITY, "%" PRId64 " %" PRId64 " %g %s %" PRId64 "\n", values[0]->integer,
           values[1]->integer, values[2]->number, values[3]->text, values[4]->integer);
  return CAIRN_OK;
}

static cairn_status plan_items(void* instance, const cairn_plan* plan, cairn_message* message) {
  (void)instance;
  for (uint64_t i = 0; i < plan->catalog->tensor_count; ++i) {
    const cairn_tensor* tensor = plan->catalog->tensors[i];
    const cairn_part* held = tensor->held;
    if (held == NULL || held->slice.begin == held->slice.end || held->replicas.ranks[0] != plan->rank) continue;
    const file_name name = file_of(i, plan->rank);
    const cairn_item item = {.size = sizeof item,
                             .dtype = tensor->dtype,
                             .tensor = i,
                             .slice = held->slice,
                             .label = name.text,
                             LATER_FIELDS};
    TRY(plan->add(plan->context, &item, message));
  }
  return CAIRN_OK;
}

static cairn_status save_items(void* instance, const cairn_save* save, cairn_message* message) {
  (void)instance;
  for (uint64_t i = 0; i < save->item_count; ++i) {
    const cairn_item* item = save->items[i];
    const uint64_t size = size_of(&item->slice, item->dtype);
    const void* data = NULL;
    TRY(save->acquire(save->context, i, 0, size, &data, message));
    const cairn_status written = write_file(save->sink, item->label, data, size, message);
    save->release(save->context, data);
    TRY(written);
  }
  const cairn_coordinates* at = &save->catalog->coordinates[save->rank];
  char note[NOTE_CAPACITY];
  snprintf(note, sizeof note, "%" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu32 "\n", at->data, at->tensor, at->pipeline,
           at->sharding);
  return save->set_result(save->context, note, strlen(note), message);
}

static cairn_status write_notes(void* instance, const cairn_finalize* finalize, cairn_message* message) {
  const cairn_sink* sink = finalize->sink;
  cairn_file* file = NULL;
  TRY(sink->create(sink->context, "notes", 0, &file, message));
  TRY(sink->append(file, instance, strlen(instance), message));
  for (uint32_t rank = 0; rank < finalize->catalog->world_size; ++rank) {
    TRY(sink->append(file, finalize->results[rank].data, finalize->results[rank].count, message));
  }
  return sink->close(file, message);
}

static cairn_status refuse_strange_file(void* user, const char* name) {
  if (strcmp(name, "notes") == 0 || strncmp(name, "tensors/", strlen("tensors/")) == 0) return CAIRN_OK;
  return fail(user, CAIRN_DAMAGED, "the host has listed a file that this plugin did not write");
}

static cairn_status open_reader(void* instance, const cairn_open* open, void** opened, cairn_message* message) {
  (void)instance;
  TRY(open->source->list(open->source->context, refuse_strange_file, message, message));
  return new_reader(open, opened, message);
}

typedef struct reading {
  const reader* from;
  const cairn_request* const* requests;
  cairn_message* message;
} reading;

/* For the first of the requests. */
static cairn_status read_part(void* user, const cairn_part* part) {
  const reading* job = user;
  const cairn_request* request = job->requests[0];
  const cairn_tensor* tensor = job->from->catalog->tensors[request->tensor];
  const file_name name = file_of(request->tensor, part->replicas.ranks[0]);
  const uint64_t size = size_of(&part->slice, tensor->dtype);
  void* data = malloc(size);
  if (data == NULL) return fail(job->message, CAIRN_FAILED, "out of memory");
  cairn_status result = read_file(job->from->source, name.text, data, size, job->message);
  if (result == CAIRN_OK) result = fill(request, tensor, &part->slice, data);
  free(data);
  return result;
}

static cairn_status read_request(void* user, uint64_t index, cairn_message* message) {
  const reading* all = user;
  reading one = {all->from, all->requests + index, message};
  const cairn_catalog* catalog = all->from->catalog;
  return catalog->parts(catalog->context, one.requests[0]->tensor, &one.requests[0]->slice, read_part, &one);
}

static cairn_status read_requests(void* from, const cairn_request* const* requests, uint64_t count,
                                  cairn_message* message) {
  reading all = {from, requests, NULL};
  return host->parallel_for(count, read_request, &all, message);
}

const cairn_plugin* cairn_plugin_entry(void) {
  static const cairn_plugin plugin = {.size = sizeof plugin,
                                      .abi_major = CAIRN_ABI_MAJOR,
                                      .abi_minor = CAIRN_ABI_MINOR,
                                      .name = NAME,
                                      .version = "1",
                                      .description = "A file for each slice",
                                      .capabilities = CAIRN_READABLE | CAIRN_RESUMABLE,
                                      .option_count = sizeof options / sizeof options[0],
                                      .options = options,
                                      .create = create,
                                      .destroy = free,
                                      .plan = plan_items,
                                      .save = save_items,
                                      .finalize = write_notes,
                                      .open = open_reader,
                                      .read = read_requests,
                                      .close = free,
                                      LATER_FIELDS};
  return &plugin;
}
