#include "binding/python_group.h"

namespace cairn::python {
namespace {

/// A list of (peer, memoryview).
nb::list list_of(std::span<const Group::Transfer> transfers) {
  // Python 3.10's stable ABI has the function, but not its flag PyBUF_WRITE.
  constexpr int kWritable = 0x200;
  nb::list list;
  for (const auto& [peer, bytes] : transfers) {
    PyObject* const view = PyMemoryView_FromMemory(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes), kWritable);
    if (view == nullptr) nb::raise_python_error();
    list.append(nb::make_tuple(peer, nb::steal(view)));
  }
  return list;
}

}  // namespace

void PythonGroup::sum(std::span<uint64_t> words) {
  interrupt_.throw_if_set();
  if (!words.empty()) sum_by_doubling(rank_, size_, words, std::bind_front(&PythonGroup::exchange, this));
}

void PythonGroup::broadcast(std::span<std::byte> bytes, int root) {
  interrupt_.throw_if_set();
  broadcast_by_doubling(rank_, size_, bytes, root, std::bind_front(&PythonGroup::exchange, this));
}

void PythonGroup::exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) {
  interrupt_.throw_if_set();
  if (sends.empty() && receives.empty()) return;
  call_python([&] { channel_.get().attr("exchange")(list_of(sends), list_of(receives)); });
}

}  // namespace cairn::python
