// The two functions that Cairn takes from Highway's shared library, which needs the libgcc_s of GCC 12 and so does not
// load on RHEL 8 or 9. Each target's features are those of its HWY_TARGET_STR in hwy/ops/set_macros-inl.h.
#include <hwy/targets.h>

namespace hwy {

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

/// Leaves out the targets that Cairn does not compile for.
int64_t SupportedTargets() {
  __builtin_cpu_init();
  const bool sse4 =
      __builtin_cpu_supports("x86-64-v2") && __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("aes");
  const bool avx2 = sse4 && __builtin_cpu_supports("x86-64-v3");
  const bool avx3 = avx2 && __builtin_cpu_supports("x86-64-v4");
  const bool avx3_dl = avx3 && __builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx512vbmi") &&
                       __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("vaes") &&
                       __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bitalg") &&
                       __builtin_cpu_supports("avx512vpopcntdq") && __builtin_cpu_supports("gfni");
  return HWY_SSE2 | (sse4 ? HWY_SSE4 : 0) | (avx2 ? HWY_AVX2 : 0) | (avx3 ? HWY_AVX3 : 0) | (avx3_dl ? HWY_AVX3_DL : 0);
}

}  // namespace hwy
