#include "base/descriptor.h"

#include <pthread.h>
#include <unistd.h>

#include <set>
#include <utility>

namespace cairn {
namespace {

struct OpenDescriptors {
  std::mutex fork_mutex;
  std::mutex numbers_mutex;
  std::set<int*> numbers;
};

OpenDescriptors& open_descriptors();

void before_fork() {
  open_descriptors().fork_mutex.lock();
  open_descriptors().numbers_mutex.lock();
}

void after_fork() {
  open_descriptors().numbers_mutex.unlock();
  open_descriptors().fork_mutex.unlock();
}

void after_fork_in_child() {
  for (int* number : open_descriptors().numbers) {
    if (*number >= 0) close(std::exchange(*number, -1));
  }
  after_fork();
}

// Never destroyed, since a Checkpointer with static lifetime closes its files during exit.
OpenDescriptors& open_descriptors() {
  static auto* const all = [] {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    return new OpenDescriptors;
  }();
  return *all;
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  const std::scoped_lock lock(open_descriptors().numbers_mutex);
  open_descriptors().numbers.insert(&number_);
}

Descriptor::~Descriptor() {
  {
    const std::scoped_lock lock(open_descriptors().numbers_mutex);
    open_descriptors().numbers.erase(&number_);
  }
  if (number_ >= 0) close(number_);
}

std::unique_lock<std::mutex> Descriptor::delay_forks() { return std::unique_lock(open_descriptors().fork_mutex); }

}  // namespace cairn
