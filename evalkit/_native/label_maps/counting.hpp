// The pixels of a pair of label maps in each (true value, predicted value) cell, counted run by
// run. tasks/semantic/counting.py is the reference.
#pragma once

#include <limits>
#include <map>
#include <type_traits>

#include "../support/arrays.hpp"

namespace evalkit {

template <class Label>
struct LabelMap {
    const Label* pixels;
    std::ptrdiff_t row_stride;  // in pixels

    const Label* row(size_t y) const {
        return pixels + static_cast<std::ptrdiff_t>(y) * row_stride;
    }
};

struct PixelCounts {
    Column<int64_t> cells;                 // true value, predicted value, pixels; sorted
    Column<int64_t> run_start, run_value;  // the truth's runs, which go on from row to row
};

class CellCounter {
   public:
    void add(int64_t truth, int64_t predicted, size_t pixels) {
        if (static_cast<uint64_t>(truth | predicted) >= kSmall) {
            large_[{truth, predicted}] += static_cast<int64_t>(pixels);
            return;
        }
        std::vector<int64_t>& row = small_[truth];
        if (row.empty()) row.resize(kSmall);
        row[predicted] += static_cast<int64_t>(pixels);
    }

    Column<int64_t> cells() {
        for (size_t truth = 0; truth < kSmall; ++truth) {
            for (size_t predicted = 0; predicted < small_[truth].size(); ++predicted) {
                if (const int64_t pixels = small_[truth][predicted]) {
                    large_[{static_cast<int64_t>(truth), static_cast<int64_t>(predicted)}] = pixels;
                }
            }
        }
        Column<int64_t> cells;
        for (const auto& [values, pixels] : large_) {
            for (const int64_t number : {values.first, values.second, pixels})
                cells.push_back(number);
        }
        return cells;
    }

   private:
    static constexpr size_t kSmall = 256;  // values from 0 to below this index a table

    std::vector<std::vector<int64_t>> small_{kSmall};
    std::map<std::pair<int64_t, int64_t>, int64_t> large_;
};

// The first position after `start` at which either row changes, or `width`.
template <class Label>
size_t end_of_run(const Label* a, const Label* b, size_t start, size_t width) {
    constexpr size_t kPerWord = 8 / sizeof(Label);
    const auto repeated = [](Label value) {
        using Bits = std::make_unsigned_t<Label>;
        return ~uint64_t{0} / std::numeric_limits<Bits>::max() * static_cast<Bits>(value);
    };
    const uint64_t all_a = repeated(a[start]), all_b = repeated(b[start]);
    const auto changes = [&](size_t x) {
        return (load_word(a + x) ^ all_a) | (load_word(b + x) ^ all_b);
    };
    size_t x = start + 1;
    for (; x + 2 * kPerWord <= width; x += 2 * kPerWord) {
        const uint64_t first = changes(x);
        const uint64_t second = changes(x + kPerWord);
        if ((first | second) != 0) {
            return x + (first_set_byte(first ? first : second) + (first ? 0 : 8)) / sizeof(Label);
        }
    }
    while (x < width && a[x] == a[start] && b[x] == b[start]) ++x;
    return x;
}

template <class Label>
EVALKIT_HOT_LOOP PixelCounts count_pixels(LabelMap<Label> truth, LabelMap<Label> predicted,
                                          size_t height, size_t width) {
    PixelCounts counts;
    CellCounter counter;
    for (size_t y = 0; y < height; ++y) {
        const Label* a = truth.row(y);
        const Label* b = predicted.row(y);
        for (size_t x = 0, stop; x < width; x = stop) {
            stop = end_of_run(a, b, x, width);
            counter.add(a[x], b[x], stop - x);
            if (counts.run_value.empty() || counts.run_value.back() != a[x]) {
                counts.run_start.push_back(y * width + x);
                counts.run_value.push_back(a[x]);
            }
        }
    }
    counts.cells = counter.cells();
    return counts;
}

}  // namespace evalkit
