// Undoing the row filters of a PNG with one byte a pixel (PNG specification, section 9).
//
// A label map is mostly flat, so most filtered bytes are 0, and eight of those take one step.
#pragma once

#include <cstdlib>

#include "../support/arrays.hpp"

namespace evalkit {

inline void unfilter_sub(uint8_t* row, size_t width) {
    uint8_t left = 0;
    size_t x = 0;
    for (; x + 8 <= width; x += 8) {
        if (load_word(row + x) == 0) {
            std::memset(row + x, left, 8);
        } else {
            for (size_t n = x; n < x + 8; ++n) row[n] = left = static_cast<uint8_t>(row[n] + left);
        }
    }
    for (; x < width; ++x) row[x] = left = static_cast<uint8_t>(row[x] + left);
}

inline void unfilter_up(uint8_t* row, const uint8_t* above, size_t width) {
    for (size_t x = 0; x < width; ++x) row[x] = static_cast<uint8_t>(row[x] + above[x]);
}

inline void unfilter_average(uint8_t* row, const uint8_t* above, size_t width) {
    uint8_t left = 0;
    for (size_t x = 0; x < width; ++x) {
        row[x] = left = static_cast<uint8_t>(row[x] + (left + above[x]) / 2);
    }
}

// Of the three neighbours, the nearest to left + up - corner.
inline int paeth_predictor(int left, int up, int corner) {
    const int to_left = std::abs(up - corner), to_up = std::abs(left - corner);
    const int to_corner = std::abs(left + up - 2 * corner);
    const int other = to_up <= to_corner ? up : corner;
    return to_left <= std::min(to_up, to_corner) ? left : other;
}

inline void unfilter_paeth(uint8_t* row, const uint8_t* above, size_t width) {
    uint8_t left = 0, corner = 0;
    for (size_t x = 0; x < width;) {
        if (x + 8 <= width && load_word(row + x) == 0) {
            if (left == corner) {  // the predictor is then the pixel above, all the way
                std::memcpy(row + x, above + x, 8);
                x += 8;
                left = corner = above[x - 1];
                continue;
            }
            if (load_word(above + x) == in_every_byte(corner)) {  // then it is the left one
                std::memset(row + x, left, 8);
                x += 8;
                continue;
            }
        }
        for (const size_t stop = std::min(x + 8, width); x < stop; ++x) {
            row[x] = left = static_cast<uint8_t>(row[x] + paeth_predictor(left, above[x], corner));
            corner = above[x];
        }
    }
}

// In place. Each row is its filter's number and then `width` pixels. Returns false if a row has no
// valid filter.
inline bool unfilter_png(Span<uint8_t> rows, size_t width) {
    const std::vector<uint8_t> above_the_first(width, 0);
    const uint8_t* above = above_the_first.data();
    for (size_t start = 0; start < rows.size(); start += width + 1) {
        uint8_t* const row = rows.data() + start + 1;
        switch (rows[start]) {
            case 0: break;
            case 1: unfilter_sub(row, width); break;
            case 2: unfilter_up(row, above, width); break;
            case 3: unfilter_average(row, above, width); break;
            case 4: unfilter_paeth(row, above, width); break;
            default: return false;
        }
        above = row;
    }
    return true;
}

}  // namespace evalkit
