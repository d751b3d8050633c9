// COCO's compressed run lengths. core/rle.py describes the format, and is the reference.
#pragma once

#include <string>
#include <string_view>

#include "../support/arrays.hpp"

namespace evalkit {

constexpr int kMostGroups = 6;
constexpr int64_t kMostPixels = (int64_t{1} << 29) - 1;

// A mask as the pixel at which each run ends, counting down each column. Runs are background and
// foreground in turn, so the last end is the number of pixels in the image.
using RunEnds = Column<uint32_t>;

// Returns false unless the text is well formed and its runs cover exactly `pixels`.
inline bool decode_rle(std::string_view counts, int64_t pixels, RunEnds& ends) {
    ends.resize(counts.size());
    uint32_t* const out = ends.data();
    size_t count = 0;
    int64_t total = 0, previous = 0, before_previous = 0;
    for (size_t at = 0; at < counts.size();) {
        int64_t run = 0;
        unsigned group = static_cast<uint8_t>(counts[at++] - '0');
        int shift = 0;
        for (; group >= 32; shift += 5) {
            if (group >= 64 || at == counts.size() || shift == 5 * (kMostGroups - 1)) return false;
            run += int64_t{group & 31} << shift;
            group = static_cast<uint8_t>(counts[at++] - '0');
        }
        const int64_t highest = int64_t{group ^ 16} - 16;  // five bits with a sign
        run += highest * (int64_t{1} << shift) + (count > 2 ? before_previous : 0);
        total += run;
        if (run < 0 || total > pixels) return false;
        out[count++] = static_cast<uint32_t>(total);
        before_previous = std::exchange(previous, run);
    }
    ends.resize(count);
    return total == pixels && count > 0;
}

inline void encode_rle(const RunEnds& ends, std::string& counts) {
    const auto run = [&](size_t n) { return int64_t{ends[n]} - (n == 0 ? 0 : ends[n - 1]); };
    for (size_t n = 0; n < ends.size(); ++n) {
        int64_t number = run(n) - (n > 2 ? run(n - 2) : 0);
        for (; number < -16 || number >= 16; number = (number - (number & 31)) / 32) {
            counts.push_back(static_cast<char>('0' + 32 + (number & 31)));
        }
        counts.push_back(static_cast<char>('0' + (number & 31)));
    }
}

struct MaskMeasures {
    uint32_t area = 0;
    uint32_t left = 0, top = 0, right = 0, bottom = 0;  // tight; all 0 for an empty mask
    bool has_empty_runs = false;                        // other than the first
};

inline MaskMeasures measure_mask(const RunEnds& ends, uint32_t height) {
    MaskMeasures mask;
    uint32_t first = 0, last = 0, top = height, bottom = 0, column_start = 0;
    for (size_t n = 1; n < ends.size(); n += 2) {
        const uint32_t start = ends[n - 1], stop = ends[n];
        mask.has_empty_runs |= start == stop || (n + 1 < ends.size() && ends[n + 1] == stop);
        if (start == stop) continue;
        // Most runs lie in the column after the last one's, which needs no division.
        if (start - column_start >= height) column_start += height;
        if (start - column_start >= height) column_start = start / height * height;
        const bool wraps = stop - column_start > height;
        top = std::min(top, wraps ? 0 : start - column_start);
        bottom = std::max(bottom, wraps ? height : stop - column_start);
        if (mask.area == 0) first = start;
        last = stop - 1;
        mask.area += stop - start;
    }
    if (mask.area > 0) {
        mask.left = first / height;
        mask.right = last / height + 1;
        mask.top = top;
        mask.bottom = bottom;
    }
    return mask;
}

inline uint32_t common_pixels(const RunEnds& a, const RunEnds& b) {
    uint32_t common = 0;
    for (size_t i = 1, j = 1; i < a.size() && j < b.size();) {
        const uint32_t a_stop = a[i], b_stop = b[j];
        const uint32_t start = std::max(a[i - 1], b[j - 1]), stop = std::min(a_stop, b_stop);
        common += std::max(start, stop) - start;
        i += 2 * static_cast<size_t>(a_stop <= b_stop);
        j += 2 * static_cast<size_t>(b_stop <= a_stop);
    }
    return common;
}

// A run of foreground: its first pixel, and the one after its last.
using Interval = std::pair<uint32_t, uint32_t>;

// The union of intervals that are sorted by their start.
inline void unite(const std::vector<Interval>& intervals, uint32_t pixels, RunEnds& ends) {
    ends.clear();
    for (const auto& [start, stop] : intervals) {
        if (start == stop) continue;
        if (!ends.empty() && start <= ends.back()) {
            ends.back() = std::max(ends.back(), stop);
        } else {
            ends.push_back(start);
            ends.push_back(stop);
        }
    }
    if (ends.empty() || ends.back() < pixels) ends.push_back(pixels);
}

}  // namespace evalkit
