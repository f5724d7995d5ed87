/* The template plugin with one fault. It is built once for each, with FAULT and NAME defined. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cairn/plugin.h"

enum fault {
  WRONG_BYTES,
  OVERRUNS,
  ONE_WORLD_SIZE,
  SKIPS_SCALARS,
  REFUSES_EMPTY,
  PLANS_GAP,
  PLANS_OVERLAP,
  IGNORES_WRITE_ERROR,
  IGNORES_READ_ERROR,
  LEAVES_FILE_OPEN,
  WRITES_OUTSIDE,
  WRITES_MANIFEST,
  CRASHES,
  EXITS,
  LACKS_READ,
  NEXT_MAJOR,
  NEXT_VERSION,
  SAVES_ON_RANK_ZERO,
  DROPS_LONG_NAMES,
  REFUSES_LONG_NAMES,
  FAILS_BY_OPTION,
  INVENTS_TENSORS
};

const cairn_plugin* template_entry(void);

static int has(enum fault fault) { return fault == FAULT; }

static cairn_status fail(cairn_message* message, const char* text) {
  snprintf(message->text, sizeof message->text, "%s", text);
  return CAIRN_FAILED;
}

static int is_long(const cairn_tensor* tensor) { return strlen(tensor->key) > 255; }

/* The suite has one process for each check. */
static int64_t chunk_size;

static cairn_status create(const cairn_host* host, const cairn_value* const* values, void** self,
                           cairn_message* message) {
  if (has(FAILS_BY_OPTION)) chunk_size = values[0]->integer;
  return template_entry()->create(host, values, self, message);
}

/* ---- Saving ---------------------------------------------------------------------------------- */

static cairn_status add_item(void* context, const cairn_item* given, cairn_message* message) {
  const cairn_plan* plan = context;
  cairn_item item = *given;
  if (has(REFUSES_EMPTY) && item.slice.end == 0) return fail(message, "a tensor has no elements");
  if (has(DROPS_LONG_NAMES) && is_long(plan->catalog->tensors[item.tensor])) return CAIRN_OK;
  if (has(REFUSES_LONG_NAMES) && is_long(plan->catalog->tensors[item.tensor])) {
    fail(message, "a name is too long");
    return CAIRN_INVALID;
  }
  if (has(PLANS_GAP) && item.slice.end > 0) --item.slice.end;
  const cairn_status status = plan->add(plan->context, &item, message);
  return has(PLANS_OVERLAP) && status == CAIRN_OK ? plan->add(plan->context, &item, message) : status;
}

static cairn_status plan_items(void* self, const cairn_plan* plan, cairn_message* message) {
  cairn_plan host_plan = *plan;
  cairn_plan intercepted = *plan;
  intercepted.context = &host_plan;
  intercepted.add = add_item;
  return template_entry()->plan(self, &intercepted, message);
}

static cairn_status save_items(void* self, const cairn_save* save, cairn_message* message) {
  const cairn_sink* sink = save->sink;
  cairn_file* file = NULL;
  if (has(CRASHES)) abort();
  if (has(EXITS)) _Exit(EXIT_SUCCESS);
  if (has(SAVES_ON_RANK_ZERO) && save->rank > 0) return CAIRN_OK;
  if (has(FAILS_BY_OPTION) && chunk_size == 2048) return fail(message, "this chunk size is broken");
  if (has(LEAVES_FILE_OPEN)) return sink->create(sink->context, "forgotten", 0, &file, message);
  if (has(WRITES_OUTSIDE)) return sink->create(sink->context, "../outside", 0, &file, message);
  if (has(WRITES_MANIFEST)) return sink->create(sink->context, "cairn.json", 0, &file, message);
  const cairn_status status = template_entry()->save(self, save, message);
  return has(IGNORES_WRITE_ERROR) ? CAIRN_OK : status;
}

/* ---- Loading --------------------------------------------------------------------------------- */

struct reader {
  void* sound; /* the template's */
  const cairn_catalog* saved;
};

static cairn_status open_reader(void* self, const cairn_open* open, void** opened, cairn_message* message) {
  struct reader* reader = malloc(sizeof *reader);
  if (reader == NULL) return fail(message, "out of memory");
  reader->saved = open->catalog;
  const cairn_status status = template_entry()->open(self, open, &reader->sound, message);
  if (status == CAIRN_OK) {
    *opened = reader;
  } else {
    free(reader);
  }
  return status;
}

static cairn_status recognize_all(void* self, const cairn_source* source, uint32_t* recognized,
                                  cairn_message* message) {
  (void)self, (void)source, (void)message;
  *recognized = 1;
  return CAIRN_OK;
}

static cairn_status invent_tensor(void* self, const cairn_open* open, void** opened, cairn_message* message) {
  (void)self;
  const cairn_tensor tensor = {.size = sizeof tensor, .model = "default", .name = "x", .dtype = {CAIRN_FLOAT, 32}};
  *opened = NULL;
  return open->add_tensor(open->context, &tensor, message);
}

static void close_reader(void* opened) {
  struct reader* reader = opened;
  template_entry()->close(reader->sound);
  free(reader);
}

static cairn_status refuse_other_slice(void* user, const cairn_part* part) {
  const cairn_slice* wanted = user;
  return part->slice.begin == wanted->begin && part->slice.end == wanted->end ? CAIRN_OK : CAIRN_FAILED;
}

static cairn_status read_request(const struct reader* reader, const cairn_request* request, cairn_message* message) {
  const cairn_catalog* saved = reader->saved;
  const cairn_tensor* tensor = saved->tensors[request->tensor];
  cairn_slice wanted = request->slice;
  if (has(SKIPS_SCALARS) && tensor->dimensions == 0) return CAIRN_OK;
  if (has(ONE_WORLD_SIZE) &&
      saved->parts(saved->context, request->tensor, &wanted, refuse_other_slice, &wanted) != CAIRN_OK) {
    return fail(message, "no rank saved this slice");
  }
  const cairn_status status = template_entry()->read(reader->sound, &request, 1, message);
  unsigned char* bytes = request->destination;
  const int64_t count = (wanted.end - wanted.begin) * (tensor->dtype.bits / 8);
  if (has(WRONG_BYTES)) bytes[count - 1] ^= 1U;
  if (has(OVERRUNS)) bytes[count] = 0;
  return has(IGNORES_READ_ERROR) ? CAIRN_OK : status;
}

static cairn_status read_requests(void* reader, const cairn_request* const* requests, uint64_t count,
                                  cairn_message* message) {
  cairn_status status = CAIRN_OK;
  for (uint64_t i = 0; i < count && status == CAIRN_OK; ++i) status = read_request(reader, requests[i], message);
  return status;
}

/* ---- The table ------------------------------------------------------------------------------- */

const cairn_plugin* cairn_plugin_entry(void) {
  static _Thread_local cairn_plugin table;
  table = *template_entry();
  table.name = NAME;
  table.create = create;
  table.plan = plan_items;
  table.save = save_items;
  table.open = open_reader;
  table.close = close_reader;
  table.read = has(LACKS_READ) ? NULL : read_requests;
  if (has(NEXT_MAJOR)) ++table.abi_major;
  if (has(NEXT_VERSION)) table.version = "99";
  if (has(INVENTS_TENSORS)) {
    table.capabilities = CAIRN_READABLE;
    table.plan = NULL;
    table.save = NULL;
    table.probe = recognize_all;
    table.open = invent_tensor;
  }
  return &table;
}
