#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/activity.h"
#include "base/descriptor.h"
#include "base/fail.h"
#include "base/log.h"
#include "store/file_system.h"

namespace cairn {
namespace {

[[noreturn]] void fail_to(std::string_view action, const Path& path, int error = errno) {
  fail(Kind::io, "cannot {} {}: {}", action, path.string(), std::generic_category().message(error));
}

/// Makes a system call, again if a signal interrupts it.
template <typename Call>
auto attempt(Call call) {
  while (true) {
    const auto result = call();
    if (result < 0 && errno == EINTR) continue;
    ++activity();
    return result;
  }
}

/// Whether the filesystem does not have the call at all.
bool is_unsupported(int error) {
  // The kernel's own ENOTSUPP, which has no name outside it. Cray DVS and some other drivers let it out.
  constexpr int kKernelNotSupported = 524;
  return error == EINVAL || error == ENOSYS || error == EOPNOTSUPP || error == kKernelNotSupported;
}

int64_t nanoseconds_of(const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; }

int open_or_fail(const Path& path, int flags, std::string_view action) {
  // The umask decides who may read it, as for any other program's files.
  const int descriptor = attempt([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); });
  if (descriptor < 0) fail_to(action, path);
  return descriptor;
}

class LocalFile : public File {
 public:
  LocalFile(Path path, int flags, Access access, std::string_view action)
      : path_(std::move(path)), descriptor_(open_or_fail(path_, flags, action)) {
    // Asked for after opening, since an open that refuses O_DIRECT still creates the file.
    direct_ = access == Access::direct && fcntl(descriptor(), F_SETFL, O_DIRECT) == 0;
  }

  size_t read(uint64_t offset, std::span<std::byte> bytes) override { return transfer(pread, "read", offset, bytes); }

  void write(uint64_t offset, std::span<const std::byte> bytes) override {
    if (transfer(pwrite, "write", offset, bytes) < bytes.size()) fail_to("write", path_, ENOSPC);
  }

  void reserve(uint64_t size) override {
    // Only a hint, and the size may be a guess: the writes will report a disk that is really full.
    attempt([&] { return fallocate(descriptor(), 0, 0, static_cast<off_t>(size)); });
  }

  void truncate(uint64_t size) override {
    if (attempt([&] { return ftruncate(descriptor(), static_cast<off_t>(size)); }) != 0) fail_to("write", path_);
  }

  void sync() override {
    if (attempt([&] { return fsync(descriptor()); }) != 0) fail_to("sync", path_);
  }

  int descriptor() const { return descriptor_.number(); }

 private:
  template <typename Call, typename Byte>
  size_t transfer(Call call, std::string_view action, uint64_t offset, std::span<Byte> bytes) {
    size_t done = 0;
    bool may_fall_back = direct_;
    while (done < bytes.size()) {
      const ssize_t count = attempt([&] {
        return call(descriptor(), bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
      });
      if (count == 0) break;
      if (count > 0) {
        done += count;
      } else if (errno == EINVAL && may_fall_back) {
        // Some filesystems take the flag and then refuse the I/O, as all do after a short transfer.
        fcntl(descriptor(), F_SETFL, 0);
        may_fall_back = false;
      } else {
        fail_to(action, path_);
      }
    }
    return done;
  }

  Path path_;
  Descriptor descriptor_;
  bool direct_ = false;
};

class LockFile final : public LocalFile {
 public:
  explicit LockFile(Path path) : LocalFile(std::move(path), O_RDWR | O_CREAT, Access::buffered, "create") {}
  // Closing is not enough while a child that has only just been forked still has the file open.
  ~LockFile() override { flock(descriptor(), LOCK_UN); }
};

class LocalFileSystem final : public FileSystem {
 public:
  std::unique_ptr<File> create(const Path& path, Access access) override {
    return std::make_unique<LocalFile>(path, O_WRONLY | O_CREAT | O_EXCL, access, "create");
  }

  std::unique_ptr<File> open(const Path& path, Access access) override {
    return std::make_unique<LocalFile>(path, O_RDONLY, access, "open");
  }

  Status status(const Path& path, Links links) override {
    struct stat info{};
    const int flags = links == Links::keep ? AT_SYMLINK_NOFOLLOW : 0;
    if (attempt([&] { return fstatat(AT_FDCWD, path.c_str(), &info, flags); }) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return {};
      fail_to("look at", path);
    }
    if (S_ISREG(info.st_mode)) {
      // A copy can keep its original's modification time, but not the time of the last status change.
      return {.type = Type::file,
              .size = static_cast<uint64_t>(info.st_size),
              .inode = info.st_ino,
              .hard_links = info.st_nlink,
              .changed_at = nanoseconds_of(info.st_ctim),
              .modified_at = nanoseconds_of(info.st_mtim)};
    }
    if (S_ISDIR(info.st_mode)) {
      // The mode counts even for root, whom it would not stop.
      const bool read_only =
          (info.st_mode & S_IWUSR) == 0 || (info.st_uid != geteuid() && access(path.c_str(), W_OK) != 0);
      return {.type = Type::folder, .inode = info.st_ino, .read_only = read_only};
    }
    return {S_ISLNK(info.st_mode) ? Type::link : Type::other};
  }

  Path resolve(const Path& path) override {
    std::error_code error;
    Path resolved = std::filesystem::weakly_canonical(normal_path(path), error);
    if (error) fail_to("look at", path, error.value());
    return resolved;
  }

  std::vector<Entry> entries(const Path& folder) override {
    // std::filesystem gives no inodes, and takes several times as long over thousands of names.
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
    if (!stream) fail_to("list", folder);
    std::vector<Entry> found;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") found.push_back({std::string(name), entry->d_ino});
    }
    if (errno != 0) fail_to("list", folder);
    return found;
  }

  void require_writable(const Path& folder) override {
    if (access(folder.c_str(), W_OK) != 0) fail_to("write to", folder);
  }

  bool share(const Path& from, const Path& to) override {
    if (attempt([&] { return link(from.c_str(), to.c_str()); }) == 0) return true;
    if (errno != EEXIST) fail_to("create the hard link", to);
    return false;
  }

  void make_folder(const Path& folder) override {
    if (attempt([&] { return mkdir(folder.c_str(), 0777); }) != 0 && errno != EEXIST) fail_to("create", folder);
  }

  void sync_folder(const Path& folder) override {
    const LocalFile file(folder, O_RDONLY | O_DIRECTORY, Access::buffered, "open");
    // Some filesystems' folders have nothing to sync.
    if (attempt([&] { return fsync(file.descriptor()); }) != 0 && !is_unsupported(errno)) fail_to("sync", folder);
  }

  void make_link(const std::string& target, const Path& path) override {
    if (attempt([&] { return symlink(target.c_str(), path.c_str()); }) != 0) fail_to("create the link", path);
  }

  void rename(const Path& from, const Path& to) override {
    if (attempt([&] { return ::rename(from.c_str(), to.c_str()); }) == 0) return;
    const int error = errno;
    fail_to("rename " + from.string() + " to", to, error);
  }

  void remove(const Path& path) override {
    // NFS may repeat a request that has worked, and two processes may empty the same trash.
    if (attempt([&] { return ::remove(path.c_str()); }) != 0 && errno != ENOENT) fail_to("remove", path);
  }

  std::unique_ptr<File> try_lock(const Path& path) override {
    std::unique_lock no_forks = Descriptor::delay_forks();
    auto file = std::make_unique<LockFile>(path);
    no_forks.unlock();
    if (attempt([&] { return flock(file->descriptor(), LOCK_EX | LOCK_NB); }) == 0) return file;
    if (errno == EWOULDBLOCK) return nullptr;
    if (errno != ENOLCK && !is_unsupported(errno)) fail_to("lock", path);
    log::warning("the filesystem of {} has no locks, so make sure that no other job uses this folder",
                 path.parent_path().string());
    return file;
  }
};

}  // namespace

FileSystem& FileSystem::local() {
  static auto* const disk = new LocalFileSystem;
  return *disk;
}

Store& Store::local() { return FileSystem::local(); }

}  // namespace cairn
