// The JSON text of a COCO segmentation, checked and brought to compressed run lengths.
// geometry/segmentations.py is the reference, and takes whatever is odd here.
#pragma once

#include <optional>

#include "../coco/json.hpp"
#include "polygons.hpp"

namespace evalkit {

// The meanings and the values are in geometry/segmentations.py.
struct PolygonLimits {
    double farthest;
    double longest_outline;
    int64_t longest_side;
};

struct Mask {
    int64_t height = 0, width = 0;  // 0 if the segmentation is an empty list
    MaskMeasures measures;
    // The compressed run lengths: a part of the text that was read, or else of `encodings`.
    bool is_in_text = false;
    size_t start = 0, stop = 0;
};

class SegmentationReader {
   public:
    explicit SegmentationReader(PolygonLimits limits) : limits_(limits) {}

    // The compressed run lengths that are not in the text as they are, end to end.
    Column<uint8_t> encodings;

    // The image's size is for drawing polygons.
    EVALKIT_HOT_LOOP Mask read(std::string_view text, int64_t height, int64_t width) {
        JsonCursor json(text.data(), text.data() + text.size());
        Mask mask;
        mask.start = encodings.size();
        if (json.peek() == '{') {
            read_rle(json, text, mask);
        } else {
            read_polygons(json, height, width, mask);
        }
        require(json.at_end());
        if (!mask.is_in_text) mask.stop = encodings.size();
        return mask;
    }

   private:
    static int64_t checked_pixels(int64_t height, int64_t width) {
        require(height > 0 && width > 0 && height <= kMostPixels && width <= kMostPixels);
        require(height * width <= kMostPixels);
        return height * width;
    }

    void read_rle(JsonCursor& json, std::string_view text, Mask& mask) {
        std::optional<std::string_view> compressed;
        int sizes = 0, counts = 0;
        json.object([&](std::string_view key) {
            if (key == "size") {
                ++sizes;
                json.expect('[');
                mask.height = json.integer();
                json.expect(',');
                mask.width = json.integer();
                json.expect(']');
            } else {
                require(key == "counts");
                ++counts;
                if (json.peek() == '"') {
                    compressed = json.text_to_quote();
                } else {
                    read_plain_runs(json);
                }
            }
        });
        require(sizes == 1 && counts == 1);
        const int64_t pixels = checked_pixels(mask.height, mask.width);
        if (!compressed) {
            require(!ends_.empty() && ends_.back() == pixels);
            return encode_and_measure(mask);
        }
        mask.is_in_text = true;
        mask.start = static_cast<size_t>(compressed->data() - text.data());
        mask.stop = mask.start + compressed->size();
        mask.measures = measure(*compressed, mask.height, pixels);
    }

    EVALKIT_HOT_LOOP static MaskMeasures measure(std::string_view counts, int64_t height,
                                                 int64_t pixels) {
        MaskMeter meter(height, pixels);
        require(visit_runs(counts, meter) && meter.is_usual());
        return meter.measures();
    }

    void encode_and_measure(Mask& mask) {
        MaskMeter meter(mask.height, mask.height * mask.width);
        visit_runs(ends_, meter);
        require(meter.is_usual());
        mask.measures = meter.measures();
        encode_rle(ends_, encodings);
    }

    void read_plain_runs(JsonCursor& json) {
        ends_.clear();
        int64_t total = 0;
        json.array([&] {
            const int64_t run = json.integer();
            total += run;
            require(run >= 0 && total <= kMostPixels);
            ends_.push_back(static_cast<uint32_t>(total));
        });
    }

    void read_polygons(JsonCursor& json, int64_t height, int64_t width, Mask& mask) {
        runs_.clear();
        size_t parts = 0;
        json.array([&] {
            points_.clear();
            json.array([&] { points_.push_back(json.number()); });
            if (points_.size() < 6) return;  // under three points cover no pixels
            check_polygon(height, width);
            rasteriser_.draw({points_.data(), points_.size()}, height, width, runs_);
            ++parts;
        });
        if (parts == 0) return;
        if (parts > 1) std::sort(runs_.begin(), runs_.end());
        unite(runs_, static_cast<uint32_t>(height * width), ends_);
        mask.height = height;
        mask.width = width;
        encode_and_measure(mask);
    }

    void check_polygon(int64_t height, int64_t width) const {
        checked_pixels(height, width);
        const int64_t side = std::max(height, width);
        require(points_.size() % 2 == 0 && side <= limits_.longest_side);
        const double farthest =
            limits_.farthest * static_cast<double>(std::max<int64_t>(side, 100));
        double outline = 0;
        for (size_t n = 0; n < points_.size(); n += 2) {
            const size_t next = n + 2 < points_.size() ? n + 2 : 0;
            require(std::abs(points_[n]) <= farthest && std::abs(points_[n + 1]) <= farthest);
            outline += std::max(std::abs(points_[n] - points_[next]),
                                std::abs(points_[n + 1] - points_[next + 1]));
        }
        require(outline <= limits_.longest_outline);
    }

    PolygonLimits limits_;
    PolygonRasteriser rasteriser_;
    std::vector<double> points_;
    std::vector<Interval> runs_;
    RunEnds ends_;
};

}  // namespace evalkit
