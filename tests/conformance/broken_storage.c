/* The storage template, with the one fault that the variable CAIRN_TEST_FAULT names. */
#include <stdlib.h>
#include <string.h>

#include "cairn/storage.h"

const cairn_storage* sound_storage_entry(void);

static int has_fault(const char* name) {
  const char* fault = getenv("CAIRN_TEST_FAULT");
  return fault != NULL && strcmp(fault, name) == 0;
}

static cairn_status put(void* connection, const char* key, const void* data, uint64_t count, const char* if_version,
                        cairn_message* message) {
  if (has_fault("crashes on accents") && strstr(key, "\xc3\xa8") != NULL) abort();
  if (has_fault("ignores conditions")) if_version = NULL;
  return sound_storage_entry()->put(connection, key, data, count, if_version, message);
}

typedef struct page {
  const cairn_listing* listing;
  int room;
} page;

static cairn_status add_to_page(void* context, const char* key, const cairn_object* object, cairn_message* message) {
  page* self = context;
  return self->room-- > 0 ? self->listing->add(self->listing->context, key, object, message) : CAIRN_OK;
}

static cairn_status list(void* connection, const cairn_listing* listing, cairn_message* message) {
  page first = {listing, 1000};
  cairn_listing changed = *listing;
  if (has_fault("lists one page") && !listing->recursive) {
    changed.context = &first;
    changed.add = add_to_page;
  }
  if (has_fault("lists other keys")) changed.prefix = "";
  return sound_storage_entry()->list(connection, &changed, message);
}

const cairn_storage* cairn_storage_entry(void) {
  /* As a later minor version would be: with more at its end. */
  static struct {
    cairn_storage table;
    uint64_t later[8];
  } longer;
  longer.table = *sound_storage_entry();
  longer.table.size = sizeof longer;
  longer.table.abi_minor += 1;
  longer.table.put = put;
  longer.table.list = list;
  if (has_fault("next major")) longer.table.abi_major += 1;
  if (has_fault("lacks remove")) longer.table.remove = NULL;
  return &longer.table;
}
