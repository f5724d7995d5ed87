/* An export that uses every extension. Rank 0 writes each tensor whole, XORed with the base's if there is one. With no
 * manifest, a folder with the file "bytes" is read as one tensor of that name. */
#include "support.h"

static const cairn_option folder_option = {
    .size = sizeof folder_option, .type = CAIRN_OPTION_TEXT, .name = "folder", .default_value = "", LATER_FIELDS};
static const cairn_option* const options[] = {&folder_option};

static const cairn_bases* _Atomic bases;

static cairn_status size_of_bytes(void* size, const cairn_source* folder, cairn_message* message) {
  return folder->file_size(folder->context, "bytes", size, message);
}

/* There is no state but the host's tables. The option `folder` must be empty, or have the file "bytes". */
static cairn_status create(const cairn_host* given, const cairn_value* const* values, void** instance,
                           cairn_message* message) {
  host = given;
  bases = host->extension(CAIRN_EXTENSION_BASES);
  *instance = NULL;
  if (values[0]->text[0] == '\0') return CAIRN_OK;
  const cairn_folders* folders = host->extension(CAIRN_EXTENSION_FOLDERS);
  uint64_t size = 0;
  return folders->with_folder(values[0]->text, size_of_bytes, &size, message);
}

static void choose_base(void* instance, cairn_base_choice* choice) {
  (void)instance;
  choice->kind = CAIRN_BASE_LAST_FULL;
  choice->full_every = 2;
}

/* Turns a tensor's bytes into their difference from the base's, or back. */
static cairn_status toggle(const cairn_base* base, const cairn_tensor* tensor, unsigned char* data,
                           cairn_message* message) {
  const cairn_slice all = whole(tensor);
  const uint64_t size = size_of(&all, tensor->dtype);
  cairn_base_request request = {.size = sizeof request,
                                .dtype = tensor->dtype,
                                .model = tensor->model,
                                .name = tensor->key,
                                .dimensions = tensor->dimensions,
                                .shape = tensor->shape,
                                .end = all.end,
                                LATER_FIELDS};
  if (base == NULL || size == 0 || !base->has(base->context, &request)) return CAIRN_OK;
  unsigned char* old = malloc(size);
  if (old == NULL) return fail(message, CAIRN_FAILED, "out of memory");
  request.destination = old;
  const cairn_status result = base->read(base->context, (const cairn_base_request*[]){&request}, 1, message);
  for (uint64_t i = 0; i < size && result == CAIRN_OK; ++i) data[i] ^= old[i];
  free(old);
  return result;
}

static cairn_status plan_items(void* instance, const cairn_plan* plan, cairn_message* message) {
  (void)instance;
  for (uint64_t i = 0; i < plan->catalog->tensor_count && plan->rank == 0; ++i) {
    const cairn_tensor* tensor = plan->catalog->tensors[i];
    const cairn_item item = {
        .size = sizeof item, .dtype = tensor->dtype, .tensor = i, .slice = whole(tensor), LATER_FIELDS};
    if (tensor->tied_to == CAIRN_NO_TENSOR) TRY(plan->add(plan->context, &item, message));
  }
  return CAIRN_OK;
}

static cairn_status save_item(const cairn_save* save, uint64_t index, void* room, uint64_t size,
                              cairn_message* message) {
  const uint64_t tensor = save->items[index]->tensor;
  const void* data = NULL;
  TRY(save->acquire(save->context, index, 0, size, &data, message));
  memcpy(room, data, size);
  save->release(save->context, data);
  TRY(toggle(bases->of_save(save), save->catalog->tensors[tensor], room, message));
  const file_name name = file_of(tensor, 0);
  return write_file(save->sink, name.text, room, size, message);
}

static cairn_status save_items(void* instance, const cairn_save* save, cairn_message* message) {
  (void)instance;
  for (uint64_t i = 0; i < save->item_count; ++i) {
    const uint64_t size = size_of(&save->items[i]->slice, save->items[i]->dtype);
    void* room = malloc(size + 1);
    if (room == NULL) return fail(message, CAIRN_FAILED, "out of memory");
    const cairn_status saved = save_item(save, i, room, size, message);
    free(room);
    TRY(saved);
  }
  return CAIRN_OK;
}

static cairn_status write_attachments(void* instance, const cairn_finalize* finalize, cairn_message* message) {
  (void)instance;
  for (uint64_t i = 0; i < finalize->attachment_count; ++i) {
    const cairn_attachment* attachment = finalize->attachments[i];
    char name[512];
    snprintf(name, sizeof name, "%s-%s", attachment->model, attachment->name);
    TRY(write_file(finalize->sink, name, attachment->data, attachment->count, message));
  }
  return CAIRN_OK;
}

static cairn_status probe(void* instance, const cairn_source* source, uint32_t* recognized, cairn_message* message) {
  (void)instance;
  uint64_t size = 0;
  const cairn_status found = size_of_bytes(&size, source, message);
  *recognized = found == CAIRN_OK;
  return found == CAIRN_NOT_FOUND ? CAIRN_OK : found;
}

static cairn_status open_reader(void* instance, const cairn_open* open, void** opened, cairn_message* message) {
  (void)instance;
  if (open->catalog != NULL) return new_reader(open, opened, message);
  uint64_t size = 0;
  TRY(size_of_bytes(&size, open->source, message));
  const cairn_tensor tensor = {.size = sizeof tensor,
                               .role = CAIRN_ROLE_BUFFER,
                               .model = "default",
                               .name = "bytes",
                               .dtype = {CAIRN_UINT, 8},
                               .dimensions = 1,
                               .shape = (int64_t[]){(int64_t)size},
                               LATER_FIELDS};
  TRY(open->add_tensor(open->context, &tensor, message));
  TRY(open->add_attachment(open->context, "default", "copy", "bytes", message));
  return new_reader(open, opened, message);
}

static cairn_status read_request(const reader* from, const cairn_request* request, cairn_message* message) {
  if (from->catalog == NULL) {
    const cairn_range range = {(uint64_t)(request->slice.offset[0] + request->slice.begin),
                               (uint64_t)(request->slice.end - request->slice.begin), request->destination};
    return from->source->read(from->source->context, "bytes", &range, 1, message);
  }
  const cairn_tensor* tensor = from->catalog->tensors[request->tensor];
  const cairn_slice all = whole(tensor);
  const file_name name = file_of(request->tensor, 0);
  void* data = malloc(size_of(&all, tensor->dtype));
  if (data == NULL) return fail(message, CAIRN_FAILED, "out of memory");
  cairn_status result = read_file(from->source, name.text, data, size_of(&all, tensor->dtype), message);
  if (result == CAIRN_OK) result = toggle(bases->of_source(from->source), tensor, data, message);
  if (result == CAIRN_OK) result = fill(request, tensor, &all, data);
  free(data);
  return result;
}

static cairn_status read_requests(void* from, const cairn_request* const* requests, uint64_t count,
                                  cairn_message* message) {
  for (uint64_t i = 0; i < count; ++i) TRY(read_request(from, requests[i], message));
  return CAIRN_OK;
}

/* Only of a folder with no manifest, which is plain already. */
static cairn_status unpack(void* instance, const cairn_source* source, const cairn_sink* sink, cairn_message* message) {
  (void)instance;
  char bytes[256];
  uint64_t size = 0;
  TRY(size_of_bytes(&size, source, message));
  if (size > sizeof bytes) return fail(message, CAIRN_INVALID, "it is too large to unpack");
  TRY(read_file(source, "bytes", bytes, size, message));
  return write_file(sink, "bytes", bytes, size, message);
}

static const void* extension(const char* id) {
  static const cairn_delta delta = {.size = sizeof delta, .choose_base = choose_base, LATER_FIELDS};
  static const cairn_unpack unpacking = {.size = sizeof unpacking, .unpack = unpack, LATER_FIELDS};
  if (strcmp(id, CAIRN_EXTENSION_DELTA) == 0) return &delta;
  return strcmp(id, CAIRN_EXTENSION_UNPACK) == 0 ? &unpacking : NULL;
}

const cairn_plugin* cairn_plugin_entry(void) {
  static const cairn_plugin plugin = {.size = sizeof plugin,
                                      .abi_major = CAIRN_ABI_MAJOR,
                                      .abi_minor = CAIRN_ABI_MINOR,
                                      .name = NAME,
                                      .version = "1",
                                      .description = "A file for each tensor, or for its difference",
                                      .capabilities = CAIRN_READABLE,
                                      .option_count = 1,
                                      .options = options,
                                      .create = create,
                                      .destroy = free,
                                      .plan = plan_items,
                                      .save = save_items,
                                      .finalize = write_attachments,
                                      .probe = probe,
                                      .open = open_reader,
                                      .read = read_requests,
                                      .close = free,
                                      .extension = extension,
                                      LATER_FIELDS};
  return &plugin;
}
