#include "core/thread_group.h"

#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>

#include "base/fail.h"

namespace cairn::test {
namespace {

/// The messages from one rank to another.
class Pipe {
 public:
  void send(std::span<const std::byte> bytes) {
    {
      const std::scoped_lock lock(mutex_);
      messages_.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
    changed_.notify_one();
  }

  void receive(std::span<std::byte> bytes) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::minutes(1), [this] { return closed_ || !messages_.empty(); });
    if (messages_.empty()) fail(Kind::failed, "a rank {}", closed_ ? "has left" : "hangs");
    if (messages_.front().size() != bytes.size()) fail(Kind::failed, "the ranks are in different calls");
    messages_.front().copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
    messages_.pop_front();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> messages_;
  bool closed_ = false;
};

class ThreadGroup final : public Group {
 public:
  ThreadGroup(std::vector<Pipe>& pipes, int rank, int size) : pipes_(pipes), rank_(rank), size_(size) {}
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;

  ~ThreadGroup() override {
    for (int peer = 0; peer < size_; ++peer) pipe(rank_, peer).close();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void sum(std::span<uint64_t> words) override {
    send_to_others(std::as_bytes(words));
    std::vector<uint64_t> theirs(words.size());
    for (int peer = 0; peer < size_; ++peer) {
      if (peer == rank_) continue;
      pipe(peer, rank_).receive(std::as_writable_bytes(std::span(theirs)));
      for (size_t i = 0; i < words.size(); ++i) words[i] += theirs[i];
    }
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    root == rank_ ? send_to_others(bytes) : pipe(root, rank_).receive(bytes);
  }

  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    for (const auto& [peer, bytes] : sends) pipe(rank_, peer).send(bytes);
    for (const auto& [peer, bytes] : receives) pipe(peer, rank_).receive(bytes);
  }

 private:
  Pipe& pipe(int from, int to) { return pipes_[(from * size_) + to]; }

  void send_to_others(std::span<const std::byte> bytes) {
    for (int peer = 0; peer < size_; ++peer) {
      if (peer != rank_) pipe(rank_, peer).send(bytes);
    }
  }

  std::vector<Pipe>& pipes_;
  int rank_;
  int size_;
};

}  // namespace

std::vector<std::string> run_ranks(int world_size, const std::function<void(Group&, Group&)>& body) {
  return run_ranks(world_size, [&](Group& steps, Group& commits, Group& /*local*/) { body(steps, commits); });
}

std::vector<std::string> run_ranks(int world_size, const std::function<void(Group&, Group&, Group&)>& body) {
  std::vector<std::string> errors(world_size);
  std::vector<Pipe> step_pipes(errors.size() * errors.size());
  std::vector<Pipe> commit_pipes(step_pipes.size());
  std::vector<Pipe> local_pipes(step_pipes.size());
  const auto run = [&](int rank) {
    ThreadGroup steps(step_pipes, rank, world_size);
    ThreadGroup commits(commit_pipes, rank, world_size);
    ThreadGroup local(local_pipes, rank, world_size);
    try {
      body(steps, commits, local);
    } catch (const std::exception& error) {
      errors[rank] = error.what();
    }
  };
  std::vector<std::jthread> others;
  for (int rank = 1; rank < world_size; ++rank) others.emplace_back(run, rank);
  run(0);
  others.clear();
  return errors;
}

}  // namespace cairn::test
