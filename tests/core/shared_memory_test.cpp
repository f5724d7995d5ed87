// Memory that another process of the same host can open.
#include "base/shared_memory.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

namespace cairn::test {
namespace {

TEST(SharedMemory, OnlyItsOwnAddressOpensIt) {
  auto memory = SharedMemory::create(4096);
  ASSERT_TRUE(memory);
  const SharedMemory::Address address = memory->address();
  const auto view = SharedMemory::open(address, 4096);
  ASSERT_TRUE(view);
  memory->data()[4095] = std::byte{7};
  EXPECT_EQ(view->data()[4095], std::byte{7});

  EXPECT_FALSE(SharedMemory::open({address.process, address.descriptor, address.token + 1}, 4096));
  EXPECT_FALSE(SharedMemory::open(address, 8192));
  EXPECT_FALSE(SharedMemory::open({}, 4096));
  memory.reset();
  EXPECT_FALSE(SharedMemory::open(address, 4096));
  EXPECT_EQ(view->data()[4095], std::byte{7});
}

TEST(SharedMemory, AForkedChildDoesNotInheritItButCanOpenIt) {
  const auto memory = SharedMemory::create(4096);
  ASSERT_TRUE(memory);
  memory->data()[0] = std::byte{7};
  const pid_t child = fork();
  if (child == 0) {
    std::string maps;
    std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
    SharedMemory::Address own = memory->address();
    own.process = getpid();
    if (maps.find("memfd:cairn") != std::string::npos || SharedMemory::open(own, 4096)) _exit(1);
    const auto view = SharedMemory::open(memory->address(), 4096);
    _exit(view && view->data()[0] == std::byte{7} ? 0 : 2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace cairn::test
