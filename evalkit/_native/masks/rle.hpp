// COCO's compressed run lengths, as they stand in a JSON string: with each backslash doubled.
// data/rle.py describes the format, and is the reference.
#pragma once

#include <array>
#include <string_view>

#include "../support/arrays.hpp"

namespace evalkit {

constexpr int kMostGroups = 6;
constexpr int64_t kMostPixels = (int64_t{1} << 29) - 1;

// A mask as the pixel at which each run ends, counting down each column. Runs are background and
// foreground in turn, so the last end is the number of pixels in the image.
using RunEnds = Column<uint32_t>;

// What each character stands for as the last group of a number: five bits with a sign.
constexpr int kNoLastGroup = 64;
constexpr std::array<signed char, 256> kLastGroup = [] {
    std::array<signed char, 256> values{};
    for (int c = 0; c < 256; ++c) {
        const int group = c - '0';
        values[c] =
            static_cast<signed char>(group >= 0 && group < 32 ? (group ^ 16) - 16 : kNoLastGroup);
    }
    return values;
}();

// Reads one number. It sets `is_broken` if the number is.
inline int64_t decode_number(const uint8_t*& at, const uint8_t* end, bool& is_broken) {
    int64_t number = 0, scale = 1;
    for (int groups = 1; kLastGroup[*at] == kNoLastGroup; ++groups, scale *= 32) {
        if (*at == '\\' && (++at == end || *at != '\\')) return is_broken = true;
        const unsigned group = *at++ - unsigned{'0' + 32};
        if (group >= 32 || groups == kMostGroups || at == end) return is_broken = true;
        number += group * scale;
    }
    return number + kLastGroup[*at++] * scale;
}

// Calls visitor.first(run) for the leading background, visitor.pair(foreground, background) for the
// next runs, and visitor.last(foreground) if one is left. Returns false if the text is malformed.
// Runs are unsigned, so that a bad text may overflow them: a negative run arrives as a huge one.
template <class Visitor>
bool visit_runs(std::string_view counts, Visitor& visitor) {
    if (counts.empty()) return false;
    auto* at = reinterpret_cast<const uint8_t*>(counts.data());
    const uint8_t* const end = at + counts.size();
    bool is_broken = false;
    const auto next = [&] { return static_cast<uint64_t>(decode_number(at, end, is_broken)); };
    visitor.first(next());
    uint64_t foreground = 0, background = 0;
    while (at < end) {
        if (at + 1 < end && kLastGroup[at[0]] + kLastGroup[at[1]] < kNoLastGroup / 2) {
            foreground += static_cast<uint64_t>(kLastGroup[at[0]]);  // nearly all are this short
            background += static_cast<uint64_t>(kLastGroup[at[1]]);
            at += 2;
        } else {
            foreground += next();
            if (at == end) {
                visitor.last(foreground);
                break;
            }
            background += next();
        }
        visitor.pair(foreground, background);
    }
    return !is_broken;
}

template <class Visitor>
void visit_runs(const RunEnds& ends, Visitor& visitor) {
    visitor.first(ends[0]);
    size_t n = 1;
    for (; n + 1 < ends.size(); n += 2) visitor.pair(ends[n] - ends[n - 1], ends[n + 1] - ends[n]);
    if (n < ends.size()) visitor.last(ends[n] - ends[n - 1]);
}

// For a text that has been checked. Returns false if it cannot have been.
EVALKIT_HOT_LOOP inline bool decode_rle(std::string_view counts, int64_t pixels, RunEnds& ends) {
    struct Writer {
        uint32_t* out;
        uint64_t total = 0;

        void first(uint64_t run) { *out++ = static_cast<uint32_t>(total += run); }
        void pair(uint64_t foreground, uint64_t background) {
            first(foreground), first(background);
        }
        void last(uint64_t run) { first(run); }
    };
    ends.resize(counts.size());
    Writer writer{ends.data()};
    const bool is_well_formed = visit_runs(counts, writer);
    ends.resize(static_cast<size_t>(writer.out - ends.data()));
    return is_well_formed && writer.total == static_cast<uint64_t>(pixels);
}

inline void encode_rle(const RunEnds& ends, Column<uint8_t>& counts) {
    const size_t start = counts.size();
    counts.resize(start + 2 * kMostGroups * ends.size());
    uint8_t* out = counts.data() + start;
    int64_t total = 0, previous = 0, before_previous = 0;
    for (size_t n = 0; n < ends.size(); ++n) {
        const int64_t run = ends[n] - std::exchange(total, ends[n]);
        int64_t number = run - (n > 2 ? before_previous : 0);
        for (; number < -16 || number >= 16; number = (number - (number & 31)) / 32) {
            *out++ = static_cast<uint8_t>('0' + 32 + (number & 31));
            if (out[-1] == '\\') *out++ = '\\';
        }
        *out++ = static_cast<uint8_t>('0' + (number & 31));
        before_previous = std::exchange(previous, run);
    }
    counts.resize(static_cast<size_t>(out - counts.data()));
}

struct MaskMeasures {
    uint64_t area = 0;
    uint64_t left = 0, top = 0, right = 0, bottom = 0;  // tight; all 0 for an empty mask
};

// A visitor of runs that checks and measures a mask.
class MaskMeter {
   public:
    MaskMeter(int64_t height, int64_t pixels)
        : height_(static_cast<uint64_t>(height)),
          pixels_(static_cast<uint64_t>(pixels)),
          top_(height_) {}

    void first(uint64_t background) {
        leading_ = background_ = seen_ = background;
        row_ = row_of(background);
    }

    void pair(uint64_t foreground, uint64_t background) {
        last(foreground);
        seen_ |= background - 1;
        background_ += trailing_ = background;
        // Most runs lie in the same column as the last one or in the next, which needs no division.
        row_ += background;
        row_ = std::min(row_, row_ - height_);
        if (row_ >= height_) row_ = row_of(row_);
    }

    void last(uint64_t foreground) {
        seen_ |= foreground - 1;
        top_ = std::min(top_, row_);
        bottom_ = std::max(bottom_, row_ += foreground);
        area_ += foreground;
        trailing_ = 0;
    }

    // Whether the runs cover the image exactly, and none but the first is empty.
    bool is_usual() const {
        return seen_ <= uint64_t{kMostPixels} && background_ + area_ == pixels_;
    }

    MaskMeasures measures() const {
        if (area_ == 0) return {};
        const bool reaches_next_column = bottom_ > height_;
        return {area_, leading_ / height_, reaches_next_column ? 0 : top_,
                (pixels_ - trailing_ - 1) / height_ + 1, std::min(bottom_, height_)};
    }

   private:
    uint64_t row_of(uint64_t pixel) const {
        return static_cast<uint32_t>(pixel) % static_cast<uint32_t>(height_);
    }

    uint64_t height_, pixels_, top_;
    uint64_t bottom_ = 0, row_ = 0, area_ = 0, background_ = 0, leading_ = 0, trailing_ = 0;
    uint64_t seen_ = 0;  // gets high bits from a run that is negative, too long or empty
};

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
