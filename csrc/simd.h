// One source serves every CPU: loops and vector types that the compiler turns into NEON on aarch64,
// and into both AVX2 and SSE2 on x86-64, where the loader picks one for the CPU at hand.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__) && defined(__GLIBC__)
#define EDGEAGE_KERNEL __attribute__((target_clones("avx2", "default")))
#else
#define EDGEAGE_KERNEL
#endif

// Helpers have to be inlined to be compiled for their caller's instruction set.
#define EDGEAGE_INLINE inline __attribute__((always_inline))

namespace edgeage {

inline const char* simd_level() {
#if defined(__aarch64__)
    return "neon";
#elif defined(__x86_64__) && defined(__GLIBC__)
    return __builtin_cpu_supports("avx2") ? "avx2" : "sse2";
#else
    return "baseline";
#endif
}

// By value, which vectorises where std::clamp's references do not. NaN gives `low`.
EDGEAGE_INLINE float clamp(float x, float low, float high) {
    x = x > low ? x : low;
    return x < high ? x : high;
}

// exp(x) = 2^n * exp(r) with |r| <= ln(2) / 2. libm's version does not vectorise.
EDGEAGE_INLINE float fast_exp(float x) {
    x = clamp(x, -60.0f, 60.0f);  // keeps later products clear of slow denormals
    const int32_t biased = static_cast<int32_t>(x * 1.44269504f + 127.5f);
    const float n = static_cast<float>(biased - 127);
    const float r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
    const float tail = 1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720)));
    const int32_t bits = biased << 23;
    float power;
    std::memcpy(&power, &bits, sizeof power);
    return power * (1.0f + r * (1.0f + r * (0.5f + r * tail)));
}

EDGEAGE_INLINE float sigmoid(float x) { return 1.0f / (1.0f + fast_exp(-x)); }

}  // namespace edgeage
