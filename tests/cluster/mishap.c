// Preloaded into real ranks, to strike one at an exact moment: MISHAP="RANK WHAT CALL PATH" makes that rank
// die, stop, hang or fail in each such call on a file whose name contains PATH.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kWord = 64 };

static char what[kWord];
static char chosen_call[kWord];
static char chosen_path[kWord];

__attribute__((constructor)) static void read_mishap(void) {
  const char* mishap = getenv("MISHAP");
  const char* rank = getenv("RANK");
  char victim[kWord] = "";
  if (mishap == NULL || rank == NULL) return;
  if (sscanf(mishap, "%63s %63s %63s %63s", victim, what, chosen_call, chosen_path) != 4) abort();
  if (strcmp(victim, rank) != 0) chosen_call[0] = '\0';
}

/// Whether the call is to fail.
static bool strike(const char* call, const char* path) {
  if (strcmp(call, chosen_call) != 0 || strstr(path, chosen_path) == NULL) return false;
  fputs("mishap: struck\n", stderr);
  if (strcmp(what, "dies") == 0) raise(SIGKILL);
  if (strcmp(what, "stops") == 0) raise(SIGSTOP);
  while (strcmp(what, "hangs") == 0) pause();
  errno = EIO;
  return true;
}

static bool strike_open_file(const char* call, int descriptor) {
  if (strcmp(call, chosen_call) != 0) return false;
  char link[kWord];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && strike(call, path);
}

#define REAL(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))
#define INTERPOSED __attribute__((visibility("default")))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
INTERPOSED ssize_t write(int descriptor, const void* bytes, size_t count) {
  return strike_open_file("write", descriptor) ? -1 : REAL(write)(descriptor, bytes, count);
}

INTERPOSED ssize_t pread(int descriptor, void* bytes, size_t count, off_t offset) {
  return strike_open_file("pread", descriptor) ? -1 : REAL(pread)(descriptor, bytes, count, offset);
}

INTERPOSED int fsync(int descriptor) { return strike_open_file("fsync", descriptor) ? -1 : REAL(fsync)(descriptor); }

INTERPOSED int rename(const char* from, const char* to) { return strike("rename", to) ? -1 : REAL(rename)(from, to); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
