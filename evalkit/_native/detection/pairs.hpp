// The (detection, object) pairs that overlap enough, found by a sweep along x within each group.
// geometry/pairs.py is the reference.
#pragma once

#include <cmath>

#include "../support/workers.hpp"

namespace evalkit {

// Some detections, or some objects. Only members of one group can be paired.
struct Side {
    View<int64_t> rows, group;
};

struct Pairs {
    Column<int64_t> detection, object;  // positions in the two sides; detections ascend
    Column<double> similarity;
};

struct Extent {
    double left, right;
};

// Objects by group and left edge, so that a detection's candidates are one range.
class Sweep {
   public:
    struct Entry {
        int64_t group;
        double left;
        double reach;  // the farthest right edge in the group so far
        Row position;
    };

    template <class Geometry>
    Sweep(const Side& objects, const Geometry& geometry, const Workers& workers)
        : entries_(objects.rows.size()) {
        constexpr size_t kObjectsPerTask = 1 << 12;
        for (Row n = 0; n < entries_.size(); ++n) entries_[n] = {objects.group[n], 0, 0, n};
        const auto by_group = [](const Entry& a, const Entry& b) { return a.group < b.group; };
        if (!std::is_sorted(entries_.begin(), entries_.end(), by_group)) {
            std::stable_sort(entries_.begin(), entries_.end(), by_group);
        }
        std::vector<Entry*> group_start;
        for (Entry& entry : entries_) {
            if (group_start.empty() || group_start.back()->group != entry.group)
                group_start.push_back(&entry);
        }
        group_start.push_back(entries_.data() + entries_.size());
        const size_t groups = group_start.size() - 1;
        for (size_t n = 0; n < groups; ++n) {
            const auto size = static_cast<size_t>(group_start[n + 1] - group_start[n]);
            largest_group_ = std::max(largest_group_, size);
        }
        const size_t per_task = 1 + kObjectsPerTask * groups / (entries_.size() + 1);
        workers.for_blocks(groups, per_task, [&](size_t begin, size_t end) {
            for (size_t n = begin; n < end; ++n)
                order_group(group_start[n], group_start[n + 1], objects, geometry);
        });
    }

    size_t largest_group() const { return largest_group_; }

    // The entries of a group. The search is short if it follows soon after `last`, an earlier
    // result.
    View<Entry> group(int64_t wanted, View<Entry> last) const {
        const Entry* begin = entries_.data();
        const Entry* end = begin + entries_.size();
        const bool is_later = last.data() && (last.end() == begin || last.end()[-1].group < wanted);
        if (is_later) begin = last.end();
        const Entry* first = gallop(begin, end, [&](const Entry& e) { return e.group < wanted; });
        const Entry* stop = gallop(first, end, [&](const Entry& e) { return e.group == wanted; });
        return {first, static_cast<size_t>(stop - first)};
    }

   private:
    template <class Geometry>
    static void order_group(Entry* begin, Entry* end, const Side& objects,
                            const Geometry& geometry) {
        for (Entry* entry = begin; entry != end; ++entry) {
            const Extent extent = geometry.object_extent(objects.rows[entry->position]);
            entry->left = std::isnan(extent.left) ? 0 : extent.left;  // NaN would break the sort
            entry->reach = extent.right;
        }
        std::sort(begin, end, [](const Entry& a, const Entry& b) { return a.left < b.left; });
        for (Entry* entry = begin + 1; entry < end; ++entry)
            entry->reach = std::max(entry->reach, entry[-1].reach);
    }

    // std::partition_point, for a point that is probably near the beginning.
    template <class IsBefore>
    static const Entry* gallop(const Entry* begin, const Entry* end, const IsBefore& is_before) {
        std::ptrdiff_t step = 1;
        for (; step <= end - begin && is_before(begin[step - 1]); step *= 2) begin += step;
        return std::partition_point(begin, begin + std::min(step - 1, end - begin), is_before);
    }

    Column<Entry> entries_;
    size_t largest_group_ = 0;
};

// A Geometry has detection_extent(row), object_extent(row) and similarity(row, row, floor). The
// last may return 0 for anything under `floor`. Each task has its own copy, which may keep a cache.
template <class Geometry>
Pairs find_pairs(const Side& detections, const Side& objects, const Geometry& shared, double floor,
                 const Workers& workers) {
    const Sweep sweep(objects, shared, workers);
    // A task must be short even if every pair of a group overlaps, since it cannot be interrupted.
    const size_t per_task = std::clamp<size_t>((1 << 19) / (sweep.largest_group() + 1), 4, 512);
    std::vector<Pairs> parts(Workers::block_count(detections.rows.size(), per_task));
    workers.for_blocks(detections.rows.size(), per_task, [&](size_t begin, size_t end) {
        Geometry geometry = shared;
        Pairs& found = parts[begin / per_task];
        View<Sweep::Entry> group;
        for (size_t n = begin; n < end; ++n) {
            if (n == begin || detections.group[n] != detections.group[n - 1]) {
                group = sweep.group(detections.group[n], group);
                geometry.begin_group();
            }
            if (group.empty()) continue;
            const Extent extent = geometry.detection_extent(detections.rows[n]);
            const auto* entry = std::partition_point(
                group.begin(), group.end(), [&](const auto& e) { return e.reach <= extent.left; });
            for (; entry != group.end() && entry->left < extent.right; ++entry) {
                const double similarity =
                    geometry.similarity(detections.rows[n], objects.rows[entry->position], floor);
                if (!(similarity >= floor)) continue;
                found.detection.push_back(n);
                found.object.push_back(entry->position);
                found.similarity.push_back(similarity);
            }
        }
    });
    Pairs all;
    const auto concatenate = [&](auto member) {
        size_t total = 0;
        for (const Pairs& part : parts) total += (part.*member).size();
        (all.*member).resize(total);
        auto to = (all.*member).begin();
        for (const Pairs& part : parts)
            to = std::copy((part.*member).begin(), (part.*member).end(), to);
    };
    concatenate(&Pairs::detection);
    concatenate(&Pairs::object);
    concatenate(&Pairs::similarity);
    return all;
}

}  // namespace evalkit
