/* What the two frozen plugins share. */
#pragma once

#include <cairn/extensions.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Ends the initializer of each struct that may grow. A build on a later header sets its new fields here. */
#ifndef LATER_FIELDS
#define LATER_FIELDS
#endif

#define TRY(call)                          \
  do {                                     \
    const cairn_status status = (call);    \
    if (status != CAIRN_OK) return status; \
  } while (0)

enum { MOST_DIMENSIONS = 64 };

static const int64_t origin[MOST_DIMENSIONS];
static const cairn_host* _Atomic host;

static inline cairn_status fail(cairn_message* message, cairn_status status, const char* text) {
  snprintf(message->text, sizeof message->text, "%s", text);
  return status;
}

typedef struct file_name {
  char text[64];
} file_name;

static inline file_name file_of(uint64_t tensor, uint32_t rank) {
  file_name name;
  snprintf(name.text, sizeof name.text, "tensors/%" PRIu64 ".%" PRIu32, tensor, rank);
  return name;
}

static inline cairn_slice whole(const cairn_tensor* tensor) {
  cairn_slice slice = {.offset = origin, .extent = tensor->shape, .end = 1};
  for (uint32_t d = 0; d < tensor->dimensions; ++d) slice.end *= tensor->shape[d];
  return slice;
}

static inline uint64_t size_of(const cairn_slice* slice, cairn_dtype dtype) {
  return (uint64_t)(slice->end - slice->begin) * (dtype.bits / 8U);
}

static inline cairn_status write_file(const cairn_sink* sink, const char* name, const void* data, uint64_t count,
                                      cairn_message* message) {
  cairn_file* file = NULL;
  TRY(sink->create(sink->context, name, count, &file, message));
  TRY(sink->append(file, data, count, message));
  return sink->close(file, message);
}

static inline cairn_status read_file(const cairn_source* source, const char* name, void* data, uint64_t count,
                                     cairn_message* message) {
  const cairn_range all = {.count = count, .destination = data};
  return source->read(source->context, name, &all, 1, message);
}

typedef struct copy {
  const char* from;
  char* to;
  size_t width;
} copy;

static inline cairn_status copy_run(void* user, const cairn_run* run) {
  const copy* job = user;
  memcpy(job->to + ((size_t)run->second * job->width), job->from + ((size_t)run->first * job->width),
         (size_t)run->count * job->width);
  return CAIRN_OK;
}

/* Fills as much of a request as the slice `stored`, whose elements are `data`, has. */
static inline cairn_status fill(const cairn_request* request, const cairn_tensor* tensor, const cairn_slice* stored,
                                const void* data) {
  copy job = {data, request->destination, tensor->dtype.bits / 8U};
  return host->shared_runs(tensor->dimensions, stored, &request->slice, copy_run, &job);
}

/* A reader is this much of cairn_open. */
typedef struct reader {
  const cairn_source* source;
  const cairn_catalog* catalog;
} reader;

static inline cairn_status new_reader(const cairn_open* open, void** opened, cairn_message* message) {
  reader* from = malloc(sizeof *from);
  if (from == NULL) return fail(message, CAIRN_FAILED, "out of memory");
  *from = (reader){open->source, open->catalog};
  *opened = from;
  return CAIRN_OK;
}
