// How ranks are arranged, and which part of a tensor each one holds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cairn {

/// The ranks as a grid. `tensor` varies fastest with the rank, then `sharding`, `data` and `pipeline`.
struct Mesh {
  int data = 1;      ///< replicas
  int tensor = 1;    ///< ranks that split single tensors; see Placement::split
  int pipeline = 1;  ///< stages, each of which tracks only its own tensors
  int sharding = 1;  ///< data-parallel ranks that share out flat ranges; see Placement::flat

  struct Coordinates {
    int data = 0;
    int tensor = 0;
    int pipeline = 0;
    int sharding = 0;
  };

  int size() const { return data * tensor * pipeline * sharding; }

  Coordinates coordinates(int rank) const {
    return {.data = rank / (tensor * sharding) % data,
            .tensor = rank % tensor,
            .pipeline = rank / (tensor * sharding * data),
            .sharding = rank / tensor % sharding};
  }

  bool operator==(const Mesh&) const = default;
};

/// Says which part of a whole tensor a rank's tensor is. By default it is all of it, and every rank
/// that tracks it has the same values.
///
///     Placement{.shape = {{4096, 1024}}, .split = 0}                   tensor parallelism
///     Placement{.shape = {{4096, 1024}}, .flat = Placement::Flat{}}    ZeRO
///
/// Only the order and number of the local tensor's elements matter, not its own shape.
struct Placement {
  /// The tensor lies at `offset` in a flat buffer, of which the rank with sharding coordinate `s` holds
  /// [s * shard_size, (s + 1) * shard_size). A `shard_size` of 0 cuts just this tensor, evenly.
  struct Flat {
    int64_t offset = 0;
    int64_t shard_size = 0;
    bool operator==(const Flat&) const = default;
  };

  /// A box, and the elements [begin, end) of it in row-major order. With no `end`, up to its last.
  struct Box {
    std::vector<int64_t> offset{};
    std::vector<int64_t> extent{};
    int64_t begin = 0;
    std::optional<int64_t> end{};
    bool operator==(const Box&) const = default;
  };

  /// Of the whole tensor. Needed with `split`, `flat` or `box`.
  std::optional<std::vector<int64_t>> shape{};
  /// The dimension that is cut among the mesh's `tensor` ranks, as torch::tensor_split cuts it.
  std::optional<int> split{};
  /// Cuts the tensor, or what `split` leaves of it, among the mesh's `sharding` ranks.
  std::optional<Flat> flat{};
  /// This rank's slice outright, for layouts that `split` and `flat` cannot describe.
  std::optional<Box> box{};
  /// Every rank has its own values. A rank that is new to a run takes the first's.
  bool per_rank = false;
  /// A load gives the tensor its stored shape, as a replay buffer that grows needs. With `per_rank`, the ranks' shapes
  /// may differ. It is not for parameters, or for tensors that are cut among ranks.
  bool resizable = false;

  bool operator==(const Placement&) const = default;
};

/// Placements by parameter or buffer name. Parameters not named are replicated; buffers are per rank.
using Layout = std::map<std::string, Placement>;

}  // namespace cairn
