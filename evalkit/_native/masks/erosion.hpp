// The erosion of a mask by a square, on its runs. Outside the image is background.
#pragma once

#include "rle.hpp"

namespace evalkit {

// The pixels of `runs` that are also `shift` pixels after one.
inline void keep_shifted(const RunEnds& runs, uint32_t shift, RunEnds& kept) {
    kept.resize(2 * runs.size());
    uint32_t* out = kept.data();
    for (size_t i = 1, j = 1; i < runs.size() && j < runs.size();) {
        const uint32_t a_stop = runs[i], b_stop = runs[j] + shift;
        out[0] = std::max(runs[i - 1], runs[j - 1] + shift), out[1] = std::min(a_stop, b_stop);
        out += 2 * static_cast<size_t>(out[0] < out[1]);
        i += 2 * static_cast<size_t>(a_stop <= b_stop);
        j += 2 * static_cast<size_t>(b_stop <= a_stop);
    }
    kept.resize(static_cast<size_t>(out - kept.data()));
}

// The pixels whose neighbours up to `reach` along both axes are all in the mask. `inner` lacks the
// last run of background. Returns their number.
inline uint32_t erode(const RunEnds& mask, uint32_t height, uint32_t reach, RunEnds& inner,
                      RunEnds& spare) {
    inner.clear();
    const uint32_t side = 2 * reach + 1;
    if (side > height || side > mask.back() / height) return 0;
    for (size_t n = 1; n < mask.size(); n += 2) {
        uint32_t start = mask[n - 1];
        while (n + 2 < mask.size() && mask[n + 1] == mask[n]) n += 2;  // an empty run between two
        while (mask[n] - start >= side) {  // the part of the run in each column
            const uint32_t stop = std::min(mask[n], (start / height + 1) * height);
            if (stop - start >= side) inner.push_back(start + reach), inner.push_back(stop - reach);
            start = stop;
        }
    }
    // Each step doubles the number of columns, up to a pixel's own, that must have its row.
    for (uint32_t columns = 1; columns < side && !inner.empty();) {
        const uint32_t step = std::min(columns, side - columns);
        keep_shifted(inner, step * height, spare);
        inner.swap(spare);
        columns += step;
    }
    uint32_t area = 0;
    for (uint32_t& end : inner) end -= reach * height;
    for (size_t n = 1; n < inner.size(); n += 2) area += inner[n] - inner[n - 1];
    return area;
}

}  // namespace evalkit
