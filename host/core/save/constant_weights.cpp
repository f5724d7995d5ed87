#include "save/constant_weights.h"

namespace cairn {

ConstantWeights::ConstantWeights(const Plan& plan, const LiveTensors& tensors)
    : fingerprints_(plan.declarations.size()) {
  for (const Plan::Move& move : plan.copies) {
    if (plan.declarations[move.local].info.frozen && !fingerprints_[move.local])
      fingerprints_[move.local] = tensors.fingerprint_in_place(move.local);
  }
}

bool ConstantWeights::is_as_in(const ConstantWeights& earlier, size_t local) const {
  return local < std::min(fingerprints_.size(), earlier.fingerprints_.size()) && fingerprints_[local] &&
         fingerprints_[local] == earlier.fingerprints_[local];
}

std::optional<size_t> ConstantWeights::changed_since(const ConstantWeights& earlier) const {
  for (size_t local = 0; local < earlier.fingerprints_.size(); ++local) {
    if (earlier.fingerprints_[local] && !is_as_in(earlier, local)) return local;
  }
  return std::nullopt;
}

}  // namespace cairn
