/* A complete Cairn plugin to start from. Each tensor is one file of raw bytes.
 *
 * The host's manifest has the names, dtypes and shapes, so the files need no header. The host also
 * makes this format asynchronous, atomic and checksummed. cairn/plugin.h explains every field.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cairn/plugin.h"

enum { NAME_CAPACITY = 512, RANGES_PER_READ = 1024 };

static cairn_status fail(cairn_message* message, cairn_status status, const char* text) {
  snprintf(message->text, sizeof message->text, "%s", text);
  return status;
}

/* ---- The format ------------------------------------------------------------------------------ */

/* A model's name is safe in a path, but a key may be any text, so its hash (FNV-1a) stands for it.
 * Should two keys ever collide, the host refuses the second file and the save fails. */
static void file_name(const cairn_tensor* tensor, char name[NAME_CAPACITY]) {
  uint64_t hash = UINT64_C(14695981039346656037);
  for (const char* c = tensor->key; *c != '\0'; ++c) hash = (hash ^ (unsigned char)*c) * UINT64_C(1099511628211);
  snprintf(name, NAME_CAPACITY, "%s/%016" PRIx64 ".bin", tensor->model, hash);
}

/* The slice that is all of a tensor. Free its `offset`, which is null if memory ran out. */
static cairn_slice whole_slice(const cairn_tensor* tensor) {
  cairn_slice slice = {.offset = calloc(tensor->dimensions + 1, sizeof(int64_t)), .extent = tensor->shape, .end = 1};
  for (uint32_t d = 0; d < tensor->dimensions; ++d) slice.end *= tensor->shape[d];
  return slice;
}

/* ---- Instances ------------------------------------------------------------------------------- */

typedef struct instance {
  const cairn_host* host;
  uint64_t chunk_size;
} instance;

/* The host parses and checks options, and `cairn plugins list` prints them. */
static const cairn_option chunk_size_option = {
    .size = sizeof(cairn_option),
    .type = CAIRN_OPTION_SIZE,
    .name = "chunk_size",
    .default_value = "4MiB",
    .help = "How much of a tensor is borrowed from the host at a time",
    .minimum = 1024,
    .maximum = INT64_C(1) << 30,
};
static const cairn_option* const options[] = {&chunk_size_option};

static cairn_status create(const cairn_host* host, const cairn_value* const* values, void** created,
                           cairn_message* message) {
  instance* self = malloc(sizeof *self);
  if (self == NULL) return fail(message, CAIRN_FAILED, "out of memory");
  *self = (instance){.host = host, .chunk_size = (uint64_t)values[0]->integer};
  *created = self;
  return CAIRN_OK;
}

/* ---- Saving ---------------------------------------------------------------------------------- */

/* Every rank runs this on the same catalog, and so they agree on who writes what without talking. */
static cairn_status plan_items(void* self, const cairn_plan* plan, cairn_message* message) {
  (void)self;
  cairn_status status = CAIRN_OK;
  for (uint64_t i = 0; i < plan->catalog->tensor_count && status == CAIRN_OK; ++i) {
    const cairn_tensor* tensor = plan->catalog->tensors[i];
    if (tensor->tied_to != CAIRN_NO_TENSOR) continue;
    /* Holders take turns. If the writer holds only part of the tensor, the host gathers the rest. */
    if (tensor->holders.ranks[i % tensor->holders.count] != plan->rank) continue;

    const cairn_item item = {.size = sizeof item, .dtype = tensor->dtype, .tensor = i, .slice = whole_slice(tensor)};
    if (item.slice.offset == NULL) return fail(message, CAIRN_FAILED, "out of memory");
    status = plan->add(plan->context, &item, message);
    free((void*)item.slice.offset);
  }
  return status;
}

static cairn_status save_item(const instance* self, const cairn_save* save, uint64_t index, cairn_message* message) {
  const cairn_item* item = save->items[index];
  const uint64_t element_size = item->dtype.bits / 8U;
  const uint64_t size = (uint64_t)(item->slice.end - item->slice.begin) * element_size;
  const uint64_t step = self->chunk_size / element_size * element_size;

  char name[NAME_CAPACITY];
  file_name(save->catalog->tensors[item->tensor], name);
  cairn_file* file = NULL;
  cairn_status status = save->sink->create(save->sink->context, name, size, &file, message);
  for (uint64_t offset = 0; offset < size && status == CAIRN_OK; offset += step) {
    const uint64_t count = size - offset < step ? size - offset : step;
    const void* data = NULL;
    status = save->acquire(save->context, index, offset, count, &data, message);
    if (status != CAIRN_OK) break;
    status = save->sink->append(file, data, count, message);
    save->release(save->context, data);
  }
  /* After a failure, the host frees the file. */
  return status == CAIRN_OK ? save->sink->close(file, message) : status;
}

static cairn_status save_items(void* self, const cairn_save* save, cairn_message* message) {
  cairn_status status = CAIRN_OK;
  for (uint64_t i = 0; i < save->item_count && status == CAIRN_OK; ++i) status = save_item(self, save, i, message);
  return status;
}

/* ---- Loading --------------------------------------------------------------------------------- */

typedef struct reader {
  const cairn_host* host;
  const cairn_source* source;
  const cairn_catalog* catalog;
} reader;

static cairn_status open_reader(void* self, const cairn_open* open, void** opened, cairn_message* message) {
  if (open->catalog == NULL) return fail(message, CAIRN_INVALID, "this format cannot be read without its cairn.json");
  reader* from = malloc(sizeof *from);
  if (from == NULL) return fail(message, CAIRN_FAILED, "out of memory");
  *from = (reader){.host = ((const instance*)self)->host, .source = open->source, .catalog = open->catalog};
  *opened = from;
  return CAIRN_OK;
}

/* A request's ranges. The host reads whole blocks, so many ranges in one call cost little more than one. */
typedef struct batch {
  const cairn_source* source;
  char name[NAME_CAPACITY];
  uint64_t element_size;
  char* destination;
  cairn_message* message;
  uint64_t count;
  cairn_range ranges[RANGES_PER_READ];
} batch;

static cairn_status read_batch(batch* pending) {
  const uint64_t count = pending->count;
  pending->count = 0;
  if (count == 0) return CAIRN_OK;
  return pending->source->read(pending->source->context, pending->name, pending->ranges, count, pending->message);
}

/* A run's `first` counts elements in the file, and its `second` in the request. */
static cairn_status add_run(void* user, const cairn_run* run) {
  batch* pending = user;
  pending->ranges[pending->count++] = (cairn_range){
      .offset = (uint64_t)run->first * pending->element_size,
      .count = (uint64_t)run->count * pending->element_size,
      .destination = pending->destination + ((uint64_t)run->second * pending->element_size),
  };
  return pending->count == RANGES_PER_READ ? read_batch(pending) : CAIRN_OK;
}

/* A request may be for any slice, which is how a checkpoint loads at another world size. */
static cairn_status read_request(const reader* from, const cairn_request* request, cairn_message* message) {
  const cairn_tensor* tensor = from->catalog->tensors[request->tensor];
  batch pending = {.source = from->source,
                   .element_size = tensor->dtype.bits / 8U,
                   .destination = request->destination,
                   .message = message};
  file_name(tensor, pending.name);

  const cairn_slice stored = whole_slice(tensor);
  if (stored.offset == NULL) return fail(message, CAIRN_FAILED, "out of memory");
  const cairn_status status = from->host->shared_runs(tensor->dimensions, &stored, &request->slice, add_run, &pending);
  free((void*)stored.offset);
  return status == CAIRN_OK ? read_batch(&pending) : status;
}

static cairn_status read_requests(void* from, const cairn_request* const* requests, uint64_t count,
                                  cairn_message* message) {
  cairn_status status = CAIRN_OK;
  for (uint64_t i = 0; i < count && status == CAIRN_OK; ++i) status = read_request(from, requests[i], message);
  return status;
}

/* ---- The table ------------------------------------------------------------------------------- */

const cairn_plugin* cairn_plugin_entry(void) {
  /* `finalize`, `probe` and `extension` are optional, and stay null. */
  static const cairn_plugin plugin = {
      .size = sizeof(cairn_plugin),
      .abi_major = CAIRN_ABI_MAJOR,
      .abi_minor = CAIRN_ABI_MINOR,
      .name = "template",
      .version = "1.0.0",
      .description = "A file of raw bytes for each tensor",
      .capabilities = CAIRN_READABLE | CAIRN_RESUMABLE,
      .option_count = sizeof options / sizeof options[0],
      .options = options,
      .create = create,
      .destroy = free,
      .plan = plan_items,
      .save = save_items,
      .open = open_reader,
      .read = read_requests,
      .close = free,
  };
  return &plugin;
}
