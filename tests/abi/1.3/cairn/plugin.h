/* The Cairn plugin ABI.
 *
 * A plugin is a file format. It decides which rank writes what, names the files, encodes the bytes
 * and reads them back. The host does the rest: schedule, snapshot, threads, collectives, file I/O,
 * checksums, commit, retention and resume.
 *
 *   save:  plan (each rank) -> save (each rank) -> finalize (rank 0)
 *   load:  [probe] -> open -> read ... -> close
 *
 * Rules that hold throughout:
 * - A struct that starts with `size` grows only at its end, and a field beyond `size` counts as
 *   zero. Whoever fills one sets `size` to its sizeof. Other structs never change. To run in older
 *   hosts, look at `size` before you use a field that a later minor version has added.
 * - Pointers are borrowed for the length of the call, unless a comment says otherwise. Neither side
 *   frees the other's memory, and no exception crosses.
 * - A function that fails returns a status other than CAIRN_OK and fills `message`. When a host
 *   function fails, release what you hold and return its status with its message.
 * - Strings are UTF-8 and end with NUL. Tensor data is little-endian and row-major.
 * - Host functions may be called from any thread, at once, unless a comment says otherwise.
 */
#ifndef CAIRN_PLUGIN_H
#define CAIRN_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host runs every plugin of its own major version, whatever the minor one. */
#define CAIRN_ABI_MAJOR 1
#define CAIRN_ABI_MINOR 3

/* ---- Errors ---------------------------------------------------------------------------------- */

/* Treat a status that you do not know as CAIRN_FAILED. */
typedef int32_t cairn_status;
enum {
  CAIRN_OK = 0,
  CAIRN_FAILED = 1,    /* anything not named below */
  CAIRN_INVALID = 2,   /* options or input that the user must change */
  CAIRN_DAMAGED = 3,   /* stored bytes are not what was written */
  CAIRN_IO_ERROR = 4,  /* storage failed; the same call may work later */
  CAIRN_CANCELLED = 5, /* the host has given up this save */
  CAIRN_NOT_FOUND = 6  /* no such file; only from cairn_source.file_size */
};

/* Say what went wrong, where, and what the user can do. */
typedef struct cairn_message {
  char text[1024];
} cairn_message;

/* ---- Tensors --------------------------------------------------------------------------------- */

/* `code` takes DLPack's numbers. */
typedef struct cairn_dtype {
  uint16_t code;
  uint16_t bits;
} cairn_dtype;
enum {
  CAIRN_INT = 0,
  CAIRN_UINT = 1,
  CAIRN_FLOAT = 2,
  CAIRN_BFLOAT = 4,
  CAIRN_COMPLEX = 5,
  CAIRN_BOOL = 6,
  CAIRN_FLOAT8_E4M3FN = 10,
  CAIRN_FLOAT8_E5M2 = 12,
  /* Since 1.3. An older plugin is never given these. */
  CAIRN_FLOAT8_E4M3FNUZ = 11,
  CAIRN_FLOAT8_E5M2FNUZ = 13,
  CAIRN_FLOAT8_E8M0FNU = 14,
  /* These are packed. An element is one byte, so `bits` is 8 and the last dimension counts bytes. */
  CAIRN_FLOAT6_E2M3FN = 15,
  CAIRN_FLOAT6_E3M2FN = 16,
  CAIRN_FLOAT4_E2M1FN = 17
};

/* Treat a role that you do not know as CAIRN_ROLE_OTHER. */
enum {
  CAIRN_ROLE_WEIGHT = 0,
  CAIRN_ROLE_BUFFER = 1,
  CAIRN_ROLE_MASTER = 2, /* the full-precision copy of the weight `name` */
  CAIRN_ROLE_SLOT = 3,   /* optimizer state of the weight `name` */
  CAIRN_ROLE_OTHER = 4
};

/* Part of a tensor: a box in it, then the elements [begin, end) of that box in row-major order.
 * The arrays have one entry for each dimension of the tensor. */
typedef struct cairn_slice {
  const int64_t* offset;
  const int64_t* extent;
  int64_t begin;
  int64_t end;
} cairn_slice;

/* Ranks in rising order. Within a catalog, sets with the same `id` are the same set. */
typedef struct cairn_ranks {
  const uint32_t* ranks;
  uint32_t count;
  uint32_t id;
} cairn_ranks;

/* A slice, and the ranks that hold identical copies of it. A tensor's parts cover it exactly. */
typedef struct cairn_part {
  uint32_t size;
  cairn_slice slice;
  cairn_ranks replicas;
} cairn_part;

#define CAIRN_NO_TENSOR UINT64_MAX

/* Bits of a tensor's `flags`. Ignore those that you do not know. */
enum {
  /* A weight that is not being trained, or the master of one. It is a hint: the bytes may change all the
   * same. The host shares unchanged files between checkpoints, so give such tensors files of their own. */
  CAIRN_TENSOR_FROZEN = 1
};

typedef struct cairn_tensor {
  uint32_t size;
  uint32_t role;
  const char* model; /* safe to use as a file or folder name */
  const char* name;  /* any text at all: never use it as a file name */
  const char* slot;  /* "exp_avg", "master" and the like; empty for weights and buffers */
  const char* key;   /* `name`, then ":" and `slot` if there is one; unique within the model */
  cairn_dtype dtype;
  uint32_t dimensions;
  const int64_t* shape;
  uint64_t tied_to;       /* the tensor whose data this one shares, or CAIRN_NO_TENSOR */
  cairn_ranks holders;    /* every rank that holds any of it */
  const cairn_part* held; /* what this rank holds; null if nothing, and when reading */
  uint64_t flags;         /* since 1.2 */
} cairn_tensor;

/* Where a rank stands in the mesh. Ranks that differ only in `data` and `sharding` train the same
 * part of the model on different samples. */
typedef struct cairn_coordinates {
  uint32_t data;
  uint32_t tensor;
  uint32_t pipeline;
  uint32_t sharding;
} cairn_coordinates;

/* Every tensor of the run, whatever rank holds it, in the same order on every rank. */
typedef struct cairn_catalog {
  uint32_t size;
  uint32_t world_size;
  const cairn_coordinates* coordinates; /* one for each rank */
  uint64_t tensor_count;
  const cairn_tensor* const* tensors;
  void* context;
  /* Calls `visit` for each part of a tensor that may overlap `wanted` (null for all of it), and stops
   * at a failure. With this, a reader knows which ranks' files to open. */
  cairn_status (*parts)(void* context, uint64_t tensor, const cairn_slice* wanted,
                        cairn_status (*visit)(void* user, const cairn_part* part), void* user);
} cairn_catalog;

/* ---- The host -------------------------------------------------------------------------------- */

enum { CAIRN_LOG_DEBUG = 0, CAIRN_LOG_INFO = 1, CAIRN_LOG_WARNING = 2 };

/* `count` elements that two slices share, starting at these positions in each slice's data. */
typedef struct cairn_run {
  int64_t first;
  int64_t second;
  int64_t count;
} cairn_run;

/* Valid for as long as the process lives. */
typedef struct cairn_host {
  uint32_t size;
  uint32_t threads; /* how many tasks parallel_for runs at once */
  void (*log)(uint32_t level, const char* text);
  /* Runs task(user, i, message) for each i below `count`, and returns once none is running. Gives
   * the first failure. Tasks may call any host function, this one included. */
  cairn_status (*parallel_for)(uint64_t count, cairn_status (*task)(void* user, uint64_t index, cairn_message* message),
                               void* user, cairn_message* message);
  /* Calls `visit` for each run that two slices of one tensor share, in order; stops at a failure. */
  cairn_status (*shared_runs)(uint32_t dimensions, const cairn_slice* first, const cairn_slice* second,
                              cairn_status (*visit)(void* user, const cairn_run* run), void* user);
  /* A table of further functions, or null if this host does not know `id`. See extensions.h. */
  const void* (*extension)(const char* id);
} cairn_host;

/* ---- Files ----------------------------------------------------------------------------------- */
/* File names are relative, with "/" between folders and no "." or ".." among them. "cairn.json" and
 * the folder "cairn" belong to the host. */

typedef struct cairn_file cairn_file;

/* A checkpoint being written. The host makes folders, checksums and syncs. After any failure here,
 * the save fails whatever the plugin returns. */
typedef struct cairn_sink {
  uint32_t size;
  void* context;
  /* No two files may have one name, even on different ranks. `expected_size` may be 0. */
  cairn_status (*create)(void* context, const char* name, uint64_t expected_size, cairn_file** file,
                         cairn_message* message);
  /* One thread at a time for each file. */
  cairn_status (*append)(cairn_file* file, const void* data, uint64_t count, cairn_message* message);
  /* Every file must be closed for a save to succeed. After a failure, the host frees open ones. */
  cairn_status (*close)(cairn_file* file, cairn_message* message);
} cairn_sink;

typedef struct cairn_range {
  uint64_t offset;
  uint64_t count;
  void* destination;
} cairn_range;

/* A checkpoint being read. Where it has a manifest, every byte comes verified. */
typedef struct cairn_source {
  uint32_t size;
  const char* path; /* for messages only */
  void* context;
  cairn_status (*file_size)(void* context, const char* name, uint64_t* size, cairn_message* message);
  /* Ranges may come in any order. They are read in parallel and a whole block (1 MiB) at a time, so
   * ask for many in one call. A range beyond the end of the file is CAIRN_DAMAGED. */
  cairn_status (*read)(void* context, const char* name, const cairn_range* ranges, uint64_t count,
                       cairn_message* message);
  /* Calls `visit` with each file's name but the host's, in order, and stops at a failure. With no
   * manifest, it leaves out hidden files, nested checkpoints and links that could be to private files. */
  cairn_status (*list)(void* context, cairn_status (*visit)(void* user, const char* name), void* user,
                       cairn_message* message);
  /* Since 1.3. The file in this folder that the user named, or null if they named the folder. Other files can
   * still be read by name, but `list` has them only if they are this file's model folder. */
  const char* file;
  /* Since 1.3. What the user chose by writing PATH#PART, or null. A plugin that knows no such part fails in `open`. */
  const char* part;
} cairn_source;

/* A read-only file that belongs with a model, such as "config.json" or a tokenizer's. */
typedef struct cairn_attachment {
  uint32_t size;
  const char* model;
  const char* name; /* a plain file name, unless CAIRN_EXTENSION_ATTACHMENTS asks for more */
  const void* data;
  uint64_t count;
} cairn_attachment;

/* ---- Saving ---------------------------------------------------------------------------------- */

/* One slice that a rank will write. It may be any slice: the host gathers what other ranks hold. */
typedef struct cairn_item {
  uint32_t size;
  cairn_dtype dtype; /* the host casts to this, between floating-point types of 16 bits or more */
  uint64_t tensor;   /* an index into the catalog */
  cairn_slice slice;
  const char* label; /* anything, or null; handed back in `save`. Usually the item's file */
} cairn_item;

/* Over all ranks, a tensor's items must cover it exactly once or not at all. A resumable plugin
 * covers every tensor. Tied tensors are never planned. */
typedef struct cairn_plan {
  uint32_t size;
  uint32_t rank;
  const cairn_catalog* catalog;
  void* context;
  /* Copies `item` to the end of this rank's plan. One thread at a time. */
  cairn_status (*add)(void* context, const cairn_item* item, cairn_message* message);
} cairn_plan;

typedef struct cairn_save {
  uint32_t size;
  uint32_t rank;
  const cairn_catalog* catalog;
  uint64_t item_count;
  const cairn_item* const* items; /* as planned */
  const cairn_sink* sink;
  void* context;
  /* Lends the bytes [offset, offset + count) of an item until `release`; both are multiples of its
   * element size. Go through the items once, in order and a few MiB at a time: that is what lets the
   * host save or convert a state larger than its memory. Fails if the save is given up. */
  cairn_status (*acquire)(void* context, uint64_t item, uint64_t offset, uint64_t count, const void** data,
                          cairn_message* message);
  void (*release)(void* context, const void* data);
  /* Copies a few bytes for `finalize`, in place of any given before. */
  cairn_status (*set_result)(void* context, const void* data, uint64_t count, cairn_message* message);
} cairn_save;

typedef struct cairn_bytes {
  const void* data;
  uint64_t count;
} cairn_bytes;

typedef struct cairn_finalize {
  uint32_t size;
  const cairn_catalog* catalog;
  const cairn_bytes* results; /* one for each rank */
  const cairn_sink* sink;
  uint64_t attachment_count;
  const cairn_attachment* const* attachments; /* the host keeps them itself for a resumable plugin */
} cairn_finalize;

/* ---- Loading --------------------------------------------------------------------------------- */

typedef struct cairn_open {
  uint32_t size;
  const cairn_source* source; /* valid until `close` */
  /* What was saved: the planned tensors in their planned dtypes, those tied to them, and where they
   * were held, in the order that they had. Valid until `close`. Null for a folder with no manifest. */
  const cairn_catalog* catalog;
  void* context;
  /* Where there is no catalog, call this for each tensor; their order gives their indices. The host
   * copies `model`, `name`, `dtype`, the shape, and `role`, of which any but a weight or a buffer
   * becomes CAIRN_ROLE_OTHER. One thread at a time. */
  cairn_status (*add_tensor)(void* context, const cairn_tensor* tensor, cairn_message* message);
  /* Says that `file` in this folder is the attachment `name` of `model`. One thread at a time. */
  cairn_status (*add_attachment)(void* context, const char* model, const char* name, const char* file,
                                 cairn_message* message);
} cairn_open;

/* Asks for a slice, in the stored dtype. It is never empty or of a tied tensor, lies within the
 * tensor, and need not match any slice that was saved. */
typedef struct cairn_request {
  uint32_t size;
  uint64_t tensor;
  cairn_slice slice;
  void* destination;
} cairn_request;

/* ---- Options --------------------------------------------------------------------------------- */

/* A host treats a type that it does not know as CAIRN_OPTION_TEXT. */
enum {
  CAIRN_OPTION_FLAG = 0,    /* in `integer`, as 0 or 1 */
  CAIRN_OPTION_INTEGER = 1, /* in `integer` */
  CAIRN_OPTION_NUMBER = 2,  /* in `number` */
  CAIRN_OPTION_TEXT = 3,    /* in `text` */
  CAIRN_OPTION_SIZE = 4     /* bytes, in `integer`; users may write "500MB" or "2GiB" */
};

typedef struct cairn_option {
  uint32_t size;
  uint32_t type;
  const char* name;
  const char* default_value; /* as a user would write it, without quotes */
  const char* help;
  const char* choices; /* for text: null, or what is allowed, as in "none|zstd" */
  int64_t minimum;     /* for integers and sizes; both 0 means any */
  int64_t maximum;
} cairn_option;

typedef struct cairn_value {
  uint32_t size;
  int64_t integer;
  double number;
  const char* text; /* for every type: the value as it was given, or the choice that it matches */
} cairn_value;

/* ---- The plugin ------------------------------------------------------------------------------ */

/* Bits of `capabilities`. A host ignores those that it does not know. */
enum {
  CAIRN_READABLE = 1, /* has `open`, `read` and `close` */
  CAIRN_RESUMABLE = 2 /* is readable, and stores every tensor in its own dtype */
};

/* Each stream has its own instance. The host makes one call at a time on an instance, and one at a
 * time on a reader, though not always from the same thread. */
typedef struct cairn_plugin {
  uint32_t size;
  uint16_t abi_major;
  uint16_t abi_minor;
  const char* name; /* NAME, for the file libcairn_NAME.so */
  const char* version;
  const char* description;
  uint32_t capabilities;
  uint32_t option_count;
  const cairn_option* const* options;

  /* At startup. `values` has one checked value for each option, in order. An instance that reads
   * has the default options, so files must say how they were written. */
  cairn_status (*create)(const cairn_host* host, const cairn_value* const* values, void** instance,
                         cairn_message* message);
  void (*destroy)(void* instance);

  /* On the training thread: at startup, so that bad settings show at once, and whenever the catalog
   * changes. The answer must depend on the catalog, the rank and the options alone.
   * Since 1.3, a plugin that only reads leaves both this and `save` null. */
  cairn_status (*plan)(void* instance, const cairn_plan* plan, cairn_message* message);
  /* On a background thread of every rank, even one with no items. It may block. */
  cairn_status (*save)(void* instance, const cairn_save* save, cairn_message* message);
  /* Optional. On a background thread of rank 0, once every rank has saved. */
  cairn_status (*finalize)(void* instance, const cairn_finalize* finalize, cairn_message* message);

  /* Optional. Sets `*recognized` to 1 for a source with no manifest that `open` can read, or can at
   * least explain. Only a plugin of version 1.3 or later is asked about a source with a `file` or a `part`. */
  cairn_status (*probe)(void* instance, const cairn_source* source, uint32_t* recognized, cairn_message* message);
  /* On the loading thread. The files may come from a stranger: check all that you parse. */
  cairn_status (*open)(void* instance, const cairn_open* open, void** reader, cairn_message* message);
  /* Fills every request whole, or fails. */
  cairn_status (*read)(void* reader, const cairn_request* const* requests, uint64_t count, cairn_message* message);
  void (*close)(void* reader);

  /* Optional. A static table of further functions, or null if the plugin does not know `id`. */
  const void* (*extension)(const char* id);
} cairn_plugin;

/* The one symbol that a plugin exports. The table is static. */
__attribute__((visibility("default"))) const cairn_plugin* cairn_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
