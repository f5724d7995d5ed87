/* Optional parts of the plugin ABI. A plugin offers one through cairn_plugin.extension, and the host
 * through cairn_host.extension. The rules of plugin.h hold here too. */
#ifndef CAIRN_EXTENSIONS_H
#define CAIRN_EXTENSIONS_H

#include "cairn/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Offered by a plugin --------------------------------------------------------------------- */

/* The extension behind `cairn unpack`, for a format that other tools cannot read as it is. */
#define CAIRN_EXTENSION_UNPACK "cairn.unpack/1"
typedef struct cairn_unpack {
  uint32_t size;
  /* Writes all of `source` to `sink` in its plain form, which the plugin must also be able to read. */
  cairn_status (*unpack)(void* instance, const cairn_source* source, const cairn_sink* sink, cairn_message* message);
} cairn_unpack;

/* For a plugin that is not resumable and stores differences from a base. The host chooses and opens the
 * base, records its content hash, finds it again for a load, and keeps it from being pruned. */
#define CAIRN_EXTENSION_DELTA "cairn.delta/1"

/* A host treats a kind that it does not know as CAIRN_BASE_NONE. */
enum {
  CAIRN_BASE_NONE = 0,
  CAIRN_BASE_FOLDER = 1,   /* a model folder or checkpoint */
  CAIRN_BASE_LAST_FULL = 2 /* the stream's newest checkpoint that has no base itself */
};

/* The host sets `size` and zeroes the rest. */
typedef struct cairn_base_choice {
  uint32_t size;
  uint32_t kind;
  /* Null for the folder that the model's weights came from. Valid as long as the instance is. */
  const char* folder;
  /* With CAIRN_BASE_LAST_FULL, one save in this many gets no base. 0 means only the first. */
  uint64_t full_every;
} cairn_base_choice;

typedef struct cairn_delta {
  uint32_t size;
  /* Once, after `create`. */
  void (*choose_base)(void* instance, cairn_base_choice* choice);
} cairn_delta;

/* Since 1.1. For a format that keeps more of a model's folder than files with plain names. A host that
 * knows this extension gives a pointer other than null for its id too. */
#define CAIRN_EXTENSION_ATTACHMENTS "cairn.attachments/1"
typedef struct cairn_attachments {
  uint32_t size;
  /* 1 to be given attachments that lie in subfolders, with names such as "1_Pooling/config.json". A
   * host that knows this extension takes such names in `add_attachment` from any plugin. */
  uint32_t nested;
  /* Optional. Shows the attachments before `plan`, for a format that stores some inside its tensor
   * files. `cairn convert` calls it, and a run does not. `finalize` is given them all the same. */
  cairn_status (*preview)(void* instance, const cairn_attachment* const* attachments, uint64_t count,
                          cairn_message* message);
  /* Optional. Calls `visit` for each attachment that has no file of its own, such as the metadata of a
   * header, and stops at a failure. */
  cairn_status (*embedded)(void* reader, cairn_status (*visit)(void* user, const cairn_attachment* attachment),
                           void* user, cairn_message* message);
} cairn_attachments;

/* Since 1.3. For reading another program's checkpoints, which hold more than weights. */
#define CAIRN_EXTENSION_FOREIGN "cairn.foreign/1"
typedef struct cairn_foreign {
  uint32_t size;
  /* Optional. Lends all that the source holds as one nested value, in the JSON of docs/formats.md, until `close`.
   * The host finds optimizers, counters and other state in it, so that a run can resume from the source. Tensors
   * other than the weights are added with CAIRN_ROLE_OTHER. Leave `json` empty if there are only weights. */
  cairn_status (*contents)(void* reader, cairn_bytes* json, cairn_message* message);
  /* Optional, as a pair, for a format whose checksums cover more than one request does. After `defer_checks`, `read`
   * may give bytes that it has not verified yet. The host relies on none of them until `finish_checks` has
   * succeeded, which verifies them all and ends the deferral. */
  void (*defer_checks)(void* reader);
  cairn_status (*finish_checks)(void* reader, cairn_message* message);
} cairn_foreign;

/* ---- Offered by the host --------------------------------------------------------------------- */

/* For reading the base that CAIRN_EXTENSION_DELTA has asked for. The table is cairn_bases. */
#define CAIRN_EXTENSION_BASES "cairn.bases/1"

/* Names a tensor as the checkpoint being written or read has it. The host finds its counterpart in the
 * base, and casts that to `dtype`. */
typedef struct cairn_base_request {
  uint32_t size;
  cairn_dtype dtype;
  const char* model;
  const char* name;
  uint32_t dimensions;
  const int64_t* shape;
  int64_t begin; /* the elements [begin, end) of the whole tensor */
  int64_t end;
  void* destination;
} cairn_base_request;

typedef struct cairn_base {
  uint32_t size;
  void* context;
  /* 1 if the base has a counterpart of that shape. Ignores the range and the destination. */
  uint32_t (*has)(void* context, const cairn_base_request* tensor);
  /* Calls take turns, and each works in parallel, so ask for several MiB in one. */
  cairn_status (*read)(void* context, const cairn_base_request* const* requests, uint64_t count,
                       cairn_message* message);
} cairn_base;

/* Each gives null where there is no base. The result is valid as long as the argument is. */
typedef struct cairn_bases {
  uint32_t size;
  const cairn_base* (*of_save)(const cairn_save* save);
  const cairn_base* (*of_source)(const cairn_source* source);
} cairn_bases;

/* For reading a folder that one of the plugin's options names, such as a tokenizer's. */
#define CAIRN_EXTENSION_FOLDERS "cairn.folders/1"
typedef struct cairn_folders {
  uint32_t size;
  /* Calls `visit` with the folder, unverified, and gives its status. */
  cairn_status (*with_folder)(const char* path,
                              cairn_status (*visit)(void* user, const cairn_source* folder, cairn_message* message),
                              void* user, cairn_message* message);
} cairn_folders;

#ifdef __cplusplus
}
#endif

#endif
