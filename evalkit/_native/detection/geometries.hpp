// The IoU of boxes and of masks, for find_pairs. Against a crowd, the union is the detection alone.
#pragma once

#include <stdexcept>
#include <unordered_map>

#include "../masks/erosion.hpp"
#include "pairs.hpp"

namespace evalkit {

// In the very operations of pycocotools, so that a boundary case falls the same way.
struct BoxGeometry {
    View<double> predicted, truth;  // x, y, width, height
    View<bool> crowd;

    void begin_group() const {}
    Extent detection_extent(int64_t row) const { return extent(&predicted[4 * row]); }
    Extent object_extent(int64_t row) const { return extent(&truth[4 * row]); }

    double similarity(int64_t detection, int64_t object, double /*floor*/) const {
        const double* a = &predicted[4 * detection];
        const double* b = &truth[4 * object];
        const double height = std::min(a[1] + a[3], b[1] + b[3]) - std::max(a[1], b[1]);
        if (height <= 0) return 0;
        const double width = std::min(a[0] + a[2], b[0] + b[2]) - std::max(a[0], b[0]);
        const double common = width * height, own = a[2] * a[3];
        if (common <= 0) return 0;
        return common / (crowd[object] ? own : own + b[2] * b[3] - common);
    }

    static Extent extent(const double* box) { return {box[0], box[0] + box[2]}; }
};

// The columns of data/masks.py.
struct MaskColumns {
    std::vector<std::string_view> chunks;
    View<int64_t> span;  // chunk, start, stop
    View<int32_t> size;  // height, width
    View<int32_t> area;
    View<int32_t> bounds;  // left, top, right, bottom

    Extent extent(int64_t row) const {
        return {static_cast<double>(bounds[4 * row]), static_cast<double>(bounds[4 * row + 2])};
    }

    void decode(int64_t row, RunEnds& ends) const {
        const auto start = static_cast<size_t>(span[3 * row + 1]);
        const auto stop = static_cast<size_t>(span[3 * row + 2]);
        const auto counts =
            chunks.at(static_cast<size_t>(span[3 * row])).substr(start, stop - start);
        if (!decode_rle(counts, int64_t{size[2 * row]} * size[2 * row + 1], ends)) {
            throw std::invalid_argument("a mask has not been checked");
        }
    }
};

// With a `boundary_ratio`, the similarity is the lesser of the masks' IoU and their boundaries'.
class MaskGeometry {
   public:
    MaskGeometry(const MaskColumns& predicted, const MaskColumns& truth, View<bool> crowd,
                 double boundary_ratio)
        : predicted_(predicted), truth_(truth), crowd_(crowd), boundary_ratio_(boundary_ratio) {}

    void begin_group() {
        if (!objects_.empty()) objects_.clear();
    }
    Extent detection_extent(int64_t row) const { return predicted_.extent(row); }
    Extent object_extent(int64_t row) const { return truth_.extent(row); }

    double similarity(int64_t detection, int64_t object, double floor) {
        const int64_t own = predicted_.area[detection], other = truth_.area[object];
        const auto iou = [&](int64_t common) {
            const int64_t whole = crowd_[object] ? own : own + other - common;
            return static_cast<double>(common) / static_cast<double>(std::max<int64_t>(whole, 1));
        };
        // Most pairs are ruled out by their bounds and areas, without being decoded.
        if (iou(std::min({common_bounds(detection, object), own, other})) < floor) return 0;
        if (std::exchange(detection_row_, detection) != detection) {
            predicted_.decode(detection, detection_.runs);
            detection_.is_eroded = false;
        }
        const auto [cached, is_new] = objects_.try_emplace(object);
        Decoded &ours = detection_, &theirs = cached->second;
        if (is_new) truth_.decode(object, theirs.runs);
        const int64_t common = common_pixels(ours.runs, theirs.runs);
        if (boundary_ratio_ == 0 || crowd_[object] || iou(common) < floor) return iou(common);
        find_inner(ours, object), find_inner(theirs, object);
        // A boundary is a mask less its inner part.
        const int64_t shared = common - common_pixels(ours.inner, theirs.runs) -
                               common_pixels(ours.runs, theirs.inner) +
                               common_pixels(ours.inner, theirs.inner);
        const int64_t either = own - ours.inner_area + other - theirs.inner_area - shared;
        return std::min(iou(common), static_cast<double>(shared) / static_cast<double>(either));
    }

   private:
    struct Decoded {
        RunEnds runs, inner;
        int64_t inner_area = 0;
        bool is_eroded = false;
    };

    // For a mask on the image of that object.
    void find_inner(Decoded& mask, int64_t object) {
        if (std::exchange(mask.is_eroded, true)) return;
        const double height = truth_.size[2 * object], width = truth_.size[2 * object + 1];
        const double reach =
            std::nearbyint(boundary_ratio_ * std::sqrt(height * height + width * width));
        mask.inner_area = erode(mask.runs, static_cast<uint32_t>(height),
                                static_cast<uint32_t>(std::max(reach, 1.0)), mask.inner, spare_);
    }

    int64_t common_bounds(int64_t detection, int64_t object) const {
        const int32_t* a = &predicted_.bounds[4 * detection];
        const int32_t* b = &truth_.bounds[4 * object];
        const int64_t width = int64_t{std::min(a[2], b[2])} - std::max(a[0], b[0]);
        const int64_t height = int64_t{std::min(a[3], b[3])} - std::max(a[1], b[1]);
        return std::max<int64_t>(width, 0) * std::max<int64_t>(height, 0);
    }

    const MaskColumns& predicted_;
    const MaskColumns& truth_;
    View<bool> crowd_;
    double boundary_ratio_;
    int64_t detection_row_ = -1;
    Decoded detection_;
    RunEnds spare_;
    std::unordered_map<int64_t, Decoded> objects_;  // of the current group
};

}  // namespace evalkit
