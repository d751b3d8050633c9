// Drawing a polygon to the very pixels that pycocotools draws.
//
// COCO rounds a polygon to fifths of a pixel and steps along each edge, one fifth at a time along
// its longer axis. Where the steps cross the middle of a column, the mask changes. pycocotools
// takes every step; here each crossing is computed directly, which is several times quicker.
#pragma once

#include <cstdlib>
#include <numeric>
#include <tuple>

#include "rle.hpp"

namespace evalkit {

class PolygonRasteriser {
   public:
    // Appends the polygon's runs, in order. `points` is x, y, x, y..., of a size that fits in 32
    // bits once it is in fifths.
    EVALKIT_HOT_LOOP void draw(View<double> points, int64_t height, int64_t width,
                               std::vector<Interval>& runs) {
        crossings_.clear();
        for (size_t n = 0; n < points.size(); n += 2) {
            const size_t next = n + 2 < points.size() ? n + 2 : 0;
            trace_edge(in_fifths(points[n]), in_fifths(points[n + 1]), in_fifths(points[next]),
                       in_fifths(points[next + 1]), height, width);
        }
        sort_crossings();
        // A closed outline crosses each column an even number of times.
        for (size_t n = 0; n + 1 < sorted_.size(); n += 2) {
            runs.emplace_back(sorted_[n], sorted_[n + 1]);
        }
    }

   private:
    static constexpr int64_t kFifths = 5;

    static int64_t in_fifths(double value) { return static_cast<int64_t>(kFifths * value + 0.5); }

    // The first pixel whose middle lies past this fifth, from 0 to `limit`. The middle of pixel c
    // lies between fifths 5c + 2 and 5c + 3.
    static int64_t pixel_after(int64_t fifth, int64_t limit) {
        return std::clamp<int64_t>((fifth + 2) / kFifths, 0, limit);
    }

    void trace_edge(int64_t x0, int64_t y0, int64_t x1, int64_t y1, int64_t height, int64_t width) {
        const int64_t first = pixel_after(std::min(x0, x1), width);
        const int64_t stop = pixel_after(std::max(x0, x1), width);
        if (first == stop) return;
        const bool steep = std::abs(x1 - x0) < std::abs(y1 - y0);
        if (steep ? y1 < y0 : x1 < x0) {  // an edge is traced forwards along its longer axis
            std::swap(x0, x1);
            std::swap(y0, y1);
        }
        const auto x = static_cast<double>(x0), y = static_cast<double>(y0);
        const auto dx = static_cast<double>(x1 - x0), dy = static_cast<double>(y1 - y0);
        const double slope = steep ? dx / dy : dy / dx;
        for (int64_t column = first; column < stop; ++column) {
            const double middle = static_cast<double>(column * kFifths) + 2.5;
            const double fifth =
                steep ? steep_crossing(x, y, slope, middle) : shallow_crossing(x, y, slope, middle);
            const int64_t row = pixel_after(static_cast<int64_t>(fifth), height);
            crossings_.push_back(
                {static_cast<uint32_t>(column), static_cast<uint32_t>(column * height + row)});
        }
    }

    // The upper of the two steps around the middle.
    static double shallow_crossing(double x, double y, double slope, double middle) {
        return y + slope * (middle - 0.5 - x + (slope < 0 ? 1 : 0)) + 0.5;
    }

    // The last step before the middle. COCO's rounding decides on which side the nearest one lies.
    static double steep_crossing(double x, double y, double slope, double middle) {
        const double nearest =
            static_cast<double>(static_cast<int64_t>((middle - x) / slope + 0.5));
        const bool is_past = (x + slope * nearest + 0.5 < middle + 0.5) == (slope < 0);
        return y + nearest - (is_past ? 1 : 0);
    }

    // By column with a counting sort, which leaves only the few within each column to order.
    void sort_crossings() {
        sorted_.resize(crossings_.size());
        if (crossings_.empty()) return;
        uint32_t left = crossings_[0].column, right = left;
        for (const Crossing& crossing : crossings_) {
            left = std::min(left, crossing.column);
            right = std::max(right, crossing.column);
        }
        place_.assign(right - left + 2, 0);
        for (const Crossing& crossing : crossings_) ++place_[crossing.column - left + 1];
        std::partial_sum(place_.begin(), place_.end(), place_.begin());
        for (const Crossing& crossing : crossings_)
            sorted_[place_[crossing.column - left]++] = crossing.pixel;
        for (size_t column = 0, start = 0; column + 1 < place_.size(); start = place_[column++]) {
            uint32_t* const own = sorted_.data() + start;
            if (place_[column] - start == 2) {
                std::tie(own[0], own[1]) =
                    Interval(std::min(own[0], own[1]), std::max(own[0], own[1]));
            } else {
                std::sort(own, sorted_.data() + place_[column]);
            }
        }
    }

    struct Crossing {
        uint32_t column, pixel;
    };

    std::vector<Crossing> crossings_;
    std::vector<size_t> place_;
    Column<uint32_t> sorted_;
};

}  // namespace evalkit
