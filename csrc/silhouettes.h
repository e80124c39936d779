// Kernels from a walk's masks to the gait nets' inputs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace edgeage {

struct Frames {
    std::ptrdiff_t count;
    int height, width;
    std::ptrdiff_t pixels() const { return static_cast<std::ptrdiff_t>(height) * width; }
};

// Where the figure was in its mask. All zero for an empty mask.
struct Figure {
    float top, height, centre;
    float stray;  // the share of the foreground that lies apart from it
};

constexpr int kMaxMaskSide = 65535;  // a row's or a column's count has to fit in 16 bits

// Scales each mask's figure to the output's height, centred on the column that halves its mass. The foreground is
// whatever exceeds half of the mask's brightest value. Each output pixel is the share of its area that is foreground.
void normalize_silhouettes(const uint8_t* masks, Frames from, Frames to, uint8_t* out, Figure* figures);
// The mean frame: the gait energy image.
void gait_energy(const uint8_t* frames, Frames size, uint8_t* out);

}  // namespace edgeage
