/* The Cairn storage ABI.
 *
 * A storage plugin is a place. libcairn_SCHEME.so serves the URLs SCHEME://BUCKET/KEY, and only moves
 * bytes to and from keys. The host does the rest: names, checksums, commit, lease and clean-up.
 *
 * The rules at the top of plugin.h hold here too, and so do these:
 * - Keys are flat. "/" means something only to `list`, and "a" may exist beside "a/b".
 * - An object appears whole or not at all. It is durable once the call that wrote it has returned, and
 *   every later `read` and `list` sees it, on every machine.
 * - The host makes many calls on a connection at once, from any thread. They may block, but not for
 *   ever: retry what may pass, and then give CAIRN_IO_ERROR. Give CAIRN_INVALID for wrong settings.
 * - The host puts the URL in front of a message. Never put a secret in one.
 */
#ifndef CAIRN_STORAGE_H
#define CAIRN_STORAGE_H

#include "cairn/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A host runs every storage plugin of its own major version, whatever the minor one. */
#define CAIRN_STORAGE_ABI_MAJOR 1
#define CAIRN_STORAGE_ABI_MINOR 0

/* A status beyond those of plugin.h: the condition of a `put` did not hold. */
enum { CAIRN_CONFLICT = 7 };

/* What is known of an object besides its bytes. */
typedef struct cairn_object {
  uint64_t bytes;
  char version[248]; /* not empty, and different whenever the contents are: an ETag, say */
} cairn_object;

typedef struct cairn_listing {
  uint32_t size;
  uint32_t recursive; /* if 0, the keys that have a "/" after the prefix are given as folders */
  const char* prefix; /* any start of a key; "" for the whole bucket */
  uint64_t wanted;    /* the host needs only this many, so you may stop there; 0 means all */
  void* context;
  /* Call it once for each whole key, in any order, from one thread at a time. A folder is a key up to
   * and including that "/", and its `object` is null. */
  cairn_status (*add)(void* context, const char* key, const cairn_object* object, cairn_message* message);
} cairn_listing;

typedef struct cairn_storage {
  uint32_t size;
  uint16_t abi_major;
  uint16_t abi_minor;
  const char* scheme; /* SCHEME, in lower case */
  const char* version;
  const char* description;

  /* When a bucket is first used. Find the endpoint and the credentials where the service's own tools do. */
  cairn_status (*connect)(const cairn_host* host, const char* bucket, void** connection, cairn_message* message);
  /* Once no other call is running, and every upload is closed. */
  void (*disconnect)(void* connection);

  /* Fills `object`, and copies as many of the bytes [offset, offset + count) as it has. Both are of one
   * version. With a `count` of 0 it only looks. Gives CAIRN_NOT_FOUND if there is no such key. */
  cairn_status (*read)(void* connection, const char* key, uint64_t offset, uint64_t count, void* destination,
                       cairn_object* object, cairn_message* message);
  /* A prefix that has no keys is no error. */
  cairn_status (*list)(void* connection, const cairn_listing* listing, cairn_message* message);
  /* Writes an object that is in memory. `if_version` is null to replace whatever is there, "" if the key
   * must be free, or else the version that it must have. The test and the write are one step: all of
   * Cairn's safety rests on that. If you retry, you may give CAIRN_CONFLICT for your own first try. */
  cairn_status (*put)(void* connection, const char* key, const void* data, uint64_t count, const char* if_version,
                      cairn_message* message);
  /* A key that is free is no error. */
  cairn_status (*remove)(void* connection, const char* key, cairn_message* message);

  /* These write a large object front to back, in place of any other. `expected_size` is a guess, or 0.
   * The host makes one call at a time on an upload, and only `close_upload` after a failure. */
  cairn_status (*open_upload)(void* connection, const char* key, uint64_t expected_size, void** upload,
                              cairn_message* message);
  /* It may return before the bytes are sent, but must block rather than hold ever more of them. */
  cairn_status (*append)(void* upload, const void* data, uint64_t count, cairn_message* message);
  cairn_status (*finish_upload)(void* upload, cairn_message* message);
  /* Frees the upload. If it was not finished, no object appears. */
  void (*close_upload)(void* upload);

  /* Optional. Frees what the unfinished uploads of a killed process hold, for keys with this prefix. */
  cairn_status (*abort_uploads)(void* connection, const char* prefix, cairn_message* message);
  /* Optional. Copies an object within the service, in place of any other. Without it, the host reads and uploads. */
  cairn_status (*copy)(void* connection, const char* from, const char* to, cairn_message* message);
  /* Optional. A static table of further functions, or null if the plugin does not know `id`. */
  const void* (*extension)(const char* id);
} cairn_storage;

/* The one symbol that a storage plugin exports. The table is static. */
__attribute__((visibility("default"))) const cairn_storage* cairn_storage_entry(void);

#ifdef __cplusplus
}
#endif

#endif
