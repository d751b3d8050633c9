// The IoU of quadrilaterals, for find_pairs. data/quadrilaterals.py is the reference.
#pragma once

#include <array>

#include "pairs.hpp"

namespace evalkit {

struct Point {
    double x, y;
};

// Twice the signed area of a triangle.
inline double cross(Point a, Point b, Point c) {
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

// Its corners run counterclockwise, and only the first can point inward.
struct Quadrilateral {
    std::array<Point, 4> corner;

    explicit Quadrilateral(const double* values) {
        for (size_t n = 0; n < 4; ++n) corner[n] = {values[2 * n], values[2 * n + 1]};
    }

    double area() const {
        return (cross(corner[0], corner[1], corner[2]) + cross(corner[0], corner[2], corner[3])) /
               2;
    }

    Extent extent(double Point::* axis) const {
        const auto [low, high] =
            std::minmax({corner[0].*axis, corner[1].*axis, corner[2].*axis, corner[3].*axis});
        return {low, high};
    }
};

// The area of the part within a convex window, by Sutherland and Hodgman's clipping.
template <size_t kSides>
double area_within(const Quadrilateral& shape, const std::array<Point, kSides>& window) {
    std::array<Point, (4 << kSides)> first, second;  // each side at most doubles the corners
    Point *from = first.data(), *to = second.data();
    std::copy(shape.corner.begin(), shape.corner.end(), from);
    size_t count = 4;
    for (size_t side = 0; side < kSides && count; ++side, std::swap(from, to)) {
        const Point start = window[side], stop = window[(side + 1) % kSides];
        Point p = from[count - 1];
        double p_depth = cross(start, stop, p);
        size_t kept = 0;
        for (size_t n = 0; n < count; ++n) {
            const Point q = from[n];
            const double q_depth = cross(start, stop, q);
            if ((p_depth >= 0) != (q_depth >= 0)) {
                const double span = q_depth - p_depth;
                to[kept++] = {(p.x * q_depth - q.x * p_depth) / span,
                              (p.y * q_depth - q.y * p_depth) / span};
            }
            if (q_depth >= 0) to[kept++] = q;
            p = q, p_depth = q_depth;
        }
        count = kept;
    }
    double twice = 0;
    for (size_t n = 2; n < count; ++n) twice += cross(from[0], from[n - 1], from[n]);
    return twice / 2;
}

struct OrientedGeometry {
    View<double> predicted, truth;  // x and y of four corners
    View<bool> crowd;

    void begin_group() const {}
    Extent detection_extent(int64_t row) const {
        return Quadrilateral(&predicted[8 * row]).extent(&Point::x);
    }
    Extent object_extent(int64_t row) const {
        return Quadrilateral(&truth[8 * row]).extent(&Point::x);
    }

    double similarity(int64_t detection, int64_t object, double /*floor*/) const {
        const Quadrilateral ours(&predicted[8 * detection]), theirs(&truth[8 * object]);
        const Extent a = ours.extent(&Point::y), b = theirs.extent(&Point::y);
        if (a.right <= b.left || b.right <= a.left) return 0;
        const auto& c = theirs.corner;
        const double own = ours.area(), other = theirs.area();
        const double within = cross(c[3], c[0], c[1]) >= 0
                                  ? area_within(ours, c)
                                  : area_within<3>(ours, {c[0], c[1], c[2]}) +
                                        area_within<3>(ours, {c[0], c[2], c[3]});
        const double common = std::min({within, own, other});
        return common > 0 ? common / (crowd[object] ? own : own + other - common) : 0;
    }
};

}  // namespace evalkit
