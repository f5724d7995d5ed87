/* A storage plugin in plain C, to copy and change. It serves dir://BUCKET/KEY from the folder
 * $CAIRN_DIR_ROOT/BUCKET, which must exist.
 *
 * Each object is one file in that folder. Its name is "k" and the key, with each "/" and "%" escaped. It
 * starts with a random version, and the object's bytes follow. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the C library asks for this name */

#include "cairn/storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VERSION_SIZE = 16, NAME_SIZE = NAME_MAX + 1 };

typedef struct bucket {
  int folder;
} bucket;

/* An object is written under a name that `list` ignores, and is renamed once it is whole. */
typedef struct upload {
  int folder;
  FILE* file;
  char draft[NAME_SIZE];
  char name[NAME_SIZE];
} upload;

static cairn_status fail(cairn_message* message) {
  snprintf(message->text, sizeof message->text, "%s", strerror(errno));
  return CAIRN_IO_ERROR;
}

/* ---- Names ----------------------------------------------------------------------------------- */

/* Gives 0, and sets errno, if the key is too long. */
static int name_of(const char* key, char name[NAME_SIZE]) {
  size_t length = 0;
  name[length++] = 'k';
  for (; *key != '\0' && length + 2 < NAME_SIZE; ++key) {
    if (*key == '/' || *key == '%') name[length++] = '%';
    name[length++] = (char)(*key == '/' ? '-' : *key);
  }
  name[length] = '\0';
  errno = ENAMETOOLONG;
  return *key == '\0';
}

static void key_of(const char* name, char key[NAME_SIZE]) {
  for (++name; *name != '\0'; ++name) {
    const int is_escaped = name[0] == '%' && name[1] != '\0';
    name += is_escaped;
    *key++ = (char)(is_escaped && *name == '-' ? '/' : *name);
  }
  *key = '\0';
}

/* ---- Connecting and reading ------------------------------------------------------------------ */

static cairn_status connect_to(const cairn_host* host, const char* name, void** connection, cairn_message* message) {
  (void)host;
  const char* root = getenv("CAIRN_DIR_ROOT");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", root != NULL ? root : "", name);
  const int folder = root != NULL ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  bucket* self = folder >= 0 ? malloc(sizeof *self) : NULL;
  if (self == NULL) {
    if (folder >= 0) close(folder);
    snprintf(message->text, sizeof message->text, "set CAIRN_DIR_ROOT to a folder that has the folder '%s'", name);
    return CAIRN_INVALID;
  }
  self->folder = folder;
  *connection = self;
  return CAIRN_OK;
}

static void disconnect(void* connection) {
  close(((bucket*)connection)->folder);
  free(connection);
}

static cairn_status read_file(int folder, const char* name, uint64_t offset, uint64_t count, char* destination,
                              cairn_object* object, cairn_message* message) {
  const int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT ? CAIRN_NOT_FOUND : fail(message);
  struct stat status;
  memset(object, 0, sizeof *object);
  ssize_t got = fstat(file, &status) == 0 ? pread(file, object->version, VERSION_SIZE, 0) : -1;
  if (got == VERSION_SIZE) object->bytes = (uint64_t)status.st_size - VERSION_SIZE;
  for (uint64_t done = 0; got > 0 && done < count; done += (uint64_t)got) {
    got = pread(file, destination + done, count - done, (off_t)(VERSION_SIZE + offset + done));
  }
  const cairn_status result = got < 0 ? fail(message) : CAIRN_OK;
  close(file);
  return result;
}

static cairn_status read_object(void* connection, const char* key, uint64_t offset, uint64_t count, void* destination,
                                cairn_object* object, cairn_message* message) {
  char name[NAME_SIZE];
  if (!name_of(key, name)) return CAIRN_NOT_FOUND;
  return read_file(((bucket*)connection)->folder, name, offset, count, destination, object, message);
}

static int by_bytes(const struct dirent** a, const struct dirent** b) { return strcmp((*a)->d_name, (*b)->d_name); }

static cairn_status list(void* connection, const cairn_listing* listing, cairn_message* message) {
  const int folder = ((bucket*)connection)->folder;
  const size_t length = strlen(listing->prefix);
  struct dirent** entries = NULL;
  /* Sorted, so that the keys in one folder come together. */
  const int count = scandirat(folder, ".", &entries, NULL, by_bytes);
  cairn_status status = count < 0 ? fail(message) : CAIRN_OK;
  char last_folder[NAME_SIZE] = "";
  for (int i = 0; i < count && status == CAIRN_OK; ++i) {
    const char* name = entries[i]->d_name;
    char key[NAME_SIZE];
    key_of(name, key);
    if (name[0] != 'k' || strncmp(key, listing->prefix, length) != 0) continue;
    char* slash = listing->recursive ? NULL : strchr(key + length, '/');
    if (slash != NULL) {
      slash[1] = '\0';
      if (strcmp(key, last_folder) != 0) status = listing->add(listing->context, key, NULL, message);
      memcpy(last_folder, key, NAME_SIZE);
      continue;
    }
    cairn_object object;
    status = read_file(folder, name, 0, 0, NULL, &object, message);
    if (status == CAIRN_OK) status = listing->add(listing->context, key, &object, message);
    if (status == CAIRN_NOT_FOUND) status = CAIRN_OK; /* removed just now */
  }
  for (int i = 0; i < count; ++i) free(entries[i]);
  free((void*)entries);
  return status;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static void close_upload(void* handle) {
  upload* self = handle;
  if (self->file != NULL) fclose(self->file);
  unlinkat(self->folder, self->draft, 0);
  free(self);
}

static cairn_status open_upload(void* connection, const char* key, uint64_t expected_size, void** handle,
                                cairn_message* message) {
  (void)expected_size;
  unsigned long long version = 0;
  upload* self = getrandom(&version, sizeof version, 0) > 0 ? calloc(1, sizeof *self) : NULL;
  if (self == NULL) return fail(message);
  self->folder = ((bucket*)connection)->folder;
  snprintf(self->draft, sizeof self->draft, "draft-%016llx", version);
  const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
  const int file = name_of(key, self->name) ? openat(self->folder, self->draft, flags, 0666) : -1;
  self->file = file >= 0 ? fdopen(file, "w") : NULL;
  if (self->file == NULL || fprintf(self->file, "%016llx", version) != VERSION_SIZE) {
    const cairn_status status = fail(message);
    if (file >= 0 && self->file == NULL) close(file);
    close_upload(self);
    return status;
  }
  *handle = self;
  return CAIRN_OK;
}

static cairn_status append(void* handle, const void* data, uint64_t count, cairn_message* message) {
  return count == 0 || fwrite(data, count, 1, ((upload*)handle)->file) == 1 ? CAIRN_OK : fail(message);
}

static cairn_status check_version(const upload* self, const char* wanted, cairn_message* message) {
  cairn_object found = {0, ""};
  const cairn_status status = read_file(self->folder, self->name, 0, 0, NULL, &found, message);
  if (status != CAIRN_OK && status != CAIRN_NOT_FOUND) return status;
  return strcmp(found.version, wanted) == 0 ? CAIRN_OK : CAIRN_CONFLICT;
}

/* A lock on the folder makes the test and the rename one step. Closing the result lets go of it. */
static int lock_folder(int folder) {
  const int lock = openat(folder, ".", O_RDONLY | O_CLOEXEC);
  if (lock < 0 || flock(lock, LOCK_EX) == 0) return lock;
  close(lock);
  return -1;
}

static cairn_status publish(upload* self, const char* if_version, cairn_message* message) {
  if (fflush(self->file) != 0 || fsync(fileno(self->file)) != 0) return fail(message);
  const int lock = lock_folder(self->folder);
  if (lock < 0) return fail(message);
  cairn_status status = if_version != NULL ? check_version(self, if_version, message) : CAIRN_OK;
  if (status == CAIRN_OK && renameat(self->folder, self->draft, self->folder, self->name) != 0) status = fail(message);
  close(lock);
  return status == CAIRN_OK && fsync(self->folder) != 0 ? fail(message) : status;
}

static cairn_status finish_upload(void* handle, cairn_message* message) { return publish(handle, NULL, message); }

static cairn_status put(void* connection, const char* key, const void* data, uint64_t count, const char* if_version,
                        cairn_message* message) {
  void* handle = NULL;
  cairn_status status = open_upload(connection, key, count, &handle, message);
  if (status != CAIRN_OK) return status;
  status = append(handle, data, count, message);
  if (status == CAIRN_OK) status = publish(handle, if_version, message);
  close_upload(handle);
  return status;
}

static cairn_status remove_object(void* connection, const char* key, cairn_message* message) {
  const int folder = ((bucket*)connection)->folder;
  char name[NAME_SIZE];
  if (!name_of(key, name)) return CAIRN_OK;
  const int lock = lock_folder(folder);
  if (lock < 0) return fail(message);
  const cairn_status status = unlinkat(folder, name, 0) == 0 || errno == ENOENT ? CAIRN_OK : fail(message);
  close(lock);
  return status == CAIRN_OK && fsync(folder) != 0 ? fail(message) : status;
}

const cairn_storage* cairn_storage_entry(void) {
  static const cairn_storage table = {
      .size = sizeof(cairn_storage),
      .abi_major = CAIRN_STORAGE_ABI_MAJOR,
      .abi_minor = CAIRN_STORAGE_ABI_MINOR,
      .scheme = "dir",
      .version = "1.0",
      .description = "Objects as files in $CAIRN_DIR_ROOT/BUCKET: a template for storage plugins",
      .connect = connect_to,
      .disconnect = disconnect,
      .read = read_object,
      .list = list,
      .put = put,
      .remove = remove_object,
      .open_upload = open_upload,
      .append = append,
      .finish_upload = finish_upload,
      .close_upload = close_upload,
  };
  return &table;
}
