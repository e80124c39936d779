// Kernels on rows of per-age values. Column k stands for age k.
#pragma once

#include <cstddef>
#include <cstdint>

namespace edgeage {

struct Rows {
    const float* data;
    std::ptrdiff_t count;
    int width;
    const float* operator[](std::ptrdiff_t row) const { return data + row * width; }
};

void moments(Rows probs, float* mean, float* spread);
void softmax_moments(Rows logits, float* probs, float* mean, float* spread);
void rank_count(Rows logits, float threshold, int32_t* counts);
void blend_heads(Rows regression, Rows ranking, const float* temperature, float regression_share, float* probs);
void bin_sums(Rows probs, const int32_t* edges, int groups, float* sums);
void quantiles(Rows probs, const float* levels, int level_count, float* ages);

}  // namespace edgeage
