// Precision and recall of one class in one size range, from its matches.
// matching/precision_recall.py is the reference.
#pragma once

#include <limits>

#include "../support/arrays.hpp"

namespace evalkit {

// One size range of matching/outcomes.py.
struct Outcomes {
    View<int64_t> detection_image, detection_label, detection_rank;  // by class and falling score
    View<bool> detection_counts;
    View<int64_t> object_image, object_label;
    View<bool> object_counts;
    View<int64_t> match_detection, match_object, match_thresholds;  // detections ascend
};

// A whole number for each image, which acts as repeating it. Null stands for all ones.
using ImageWeights = const int64_t*;

class ClassAccumulator {
   public:
    void add_object(int64_t image) { object_images_.push_back(static_cast<Row>(image)); }

    // `bits` has the bit of each threshold that is wanted, in the order of the results.
    void add_detections(const Outcomes& all, int64_t label, View<int64_t> bits, int64_t cap) {
        const auto position = [](View<int64_t> sorted, int64_t value) {
            return std::lower_bound(sorted.begin(), sorted.end(), value) - sorted.begin();
        };
        const int64_t first = position(all.detection_label, label);
        const int64_t stop = std::max<int64_t>(first, position(all.detection_label, label + 1));
        auto match = static_cast<size_t>(position(all.match_detection, first));
        const size_t matches = static_cast<size_t>(position(all.match_detection, stop)) - match;
        std::vector<int64_t> matched_at;
        matched_at.reserve(matches);
        events_.reserve(matches);
        charged_images_.resize(static_cast<size_t>(stop - first));
        Row charged = 0;
        Column<Row> charged_through(charged_images_.size());
        for (int64_t n = first; n < stop; ++n) {
            charged_images_[charged] = static_cast<Row>(all.detection_image[n]);
            const bool counts = all.detection_counts[n], within_cap = all.detection_rank[n] < cap;
            charged_through[n - first] = charged += counts & within_cap;
        }
        for (; match < all.match_detection.size() && all.match_detection[match] < stop; ++match) {
            const int64_t n = all.match_detection[match], rank = all.detection_rank[n];
            const bool is_hit = all.object_counts[all.match_object[match]],
                       spares = all.detection_counts[n];
            if (rank >= cap || !(is_hit | spares)) continue;
            events_.push_back({static_cast<Row>(rank), charged_through[n - first],
                               static_cast<Row>(all.detection_image[n]), is_hit, spares});
            matched_at.push_back(all.match_thresholds[match]);
        }
        charged_images_.resize(charged);
        list_events(matched_at, bits);
    }

    int64_t support(ImageWeights weights) const {
        int64_t total = 0;
        for (const Row image : object_images_) total += weight(weights, image);
        return total;
    }

    // The objects found at one threshold, with at most `cap` detections for each image and class.
    int64_t found(size_t threshold, int64_t cap, ImageWeights weights) const {
        int64_t total = 0;
        for (const Row n : events_at(threshold)) {
            const Event& event = events_[n];
            total += weight(weights, event.image) * (event.is_hit & (event.rank < cap));
        }
        return total;
    }

    // Fills curve_at(threshold) with the best precision at each recall of `grid` or above.
    template <class CurveAt>
    EVALKIT_HOT_LOOP void precision(View<double> grid, ImageWeights weights,
                                    const CurveAt& curve_at) const {
        const std::vector<Row> point_reached = points_reached(grid, support(weights));
        const auto objects = static_cast<int64_t>(point_reached.size() - 1);
        const Column<Totals> totals = totals_at_events(weights);
        Column<double> precision(events_.size());
        Column<Row> point(events_.size());
        for (size_t threshold = 0; threshold + 1 < first_event_.size(); ++threshold) {
            double* const curve = curve_at(threshold);
            std::fill_n(curve, grid.size(), objects ? 0 : std::numeric_limits<double>::quiet_NaN());
            if (objects == 0) continue;
            const size_t count =
                walk(threshold, totals, [&](size_t n, int64_t hits, int64_t, double value) {
                    precision[n] = value;
                    point[n] = point_reached[std::min(hits, objects)];
                });
            double best = 0;
            for (size_t n = count; n-- > 0;) curve[point[n]] = best = std::max(best, precision[n]);
            if (count > 0) fill_envelope(curve, point[count - 1] + 1);
        }
    }

    // Sets sum_at(threshold) to the sum, over the hits, of the best precision from each one on.
    template <class SumAt>
    void precision_sums(ImageWeights weights, const SumAt& sum_at) const {
        const Column<Totals> totals = totals_at_events(weights);
        Column<double> gain(events_.size()), precision(events_.size());
        for (size_t threshold = 0; threshold + 1 < first_event_.size(); ++threshold) {
            const size_t count =
                walk(threshold, totals, [&](size_t n, int64_t, int64_t gained, double value) {
                    gain[n] = static_cast<double>(gained);
                    precision[n] = value;
                });
            fill_envelope(precision.data(), count);
            double sum = 0;
            for (size_t n = 0; n < count; ++n) sum += precision[n] * gain[n];
            sum_at(threshold) = sum;
        }
    }

   private:
    // A match that makes a hit, or spares its detection from being a false positive, or both.
    struct Event {
        Row rank;
        Row charged;  // how many of charged_images_ rank at least as high
        Row image;
        bool is_hit, spares;
    };

    // An event's weights: as a hit; as a hit less as a spared detection; and that of all charged
    // detections down to it.
    struct Totals {
        int64_t hit, unspared, charged;
    };

    static int64_t weight(ImageWeights weights, Row image) { return weights ? weights[image] : 1; }

    // Replaces each value by the largest from there on.
    static void fill_envelope(double* values, size_t count) {
        double best = 0;
        for (size_t n = count; n-- > 0;) values[n] = best = std::max(best, values[n]);
    }

    void list_events(const std::vector<int64_t>& matched_at, View<int64_t> bits) {
        event_lists_.resize(bits.size() * events_.size());
        size_t listed = 0;
        first_event_.push_back(0);
        for (const int64_t bit : bits) {
            for (Row n = 0; n < events_.size(); ++n) {
                event_lists_[listed] = n;
                listed += (matched_at[n] >> bit) & 1;
            }
            first_event_.push_back(listed);
        }
    }

    View<Row> events_at(size_t threshold) const {
        return {event_lists_.data() + first_event_[threshold],
                first_event_[threshold + 1] - first_event_[threshold]};
    }

    Column<Totals> totals_at_events(ImageWeights weights) const {
        // A running total of all, not a loop between events, whose length could not be predicted.
        Column<int64_t> charged(weights && !events_.empty() ? events_.back().charged + 1 : 1);
        const Row* const image = charged_images_.data();
        int64_t* const running = charged.data();
        running[0] = 0;
        int64_t total = 0;
        for (size_t n = 1, count = charged.size(); n < count; ++n)
            running[n] = total += weights[image[n - 1]];

        Column<Totals> totals(events_.size());
        for (size_t n = 0; n < totals.size(); ++n) {
            const Event& event = events_[n];
            const int64_t own = weight(weights, event.image);
            totals[n] = {own * event.is_hit, own * (event.is_hit - event.spares),
                         weights ? running[event.charged] : int64_t{event.charged}};
        }
        return totals;
    }

    // For each number of hits from 0 to `objects`, the last point of the grid that its recall
    // reaches.
    static std::vector<Row> points_reached(View<double> grid, int64_t objects) {
        std::vector<Row> reached(static_cast<size_t>(objects) + 1, 0);
        Row point = 0;
        for (size_t hits = 1; hits < reached.size(); ++hits) {
            const double recall = static_cast<double>(hits) / static_cast<double>(objects);
            while (point + 1 < grid.size() && grid[point + 1] <= recall) ++point;
            reached[hits] = point;
        }
        return reached;
    }

    // Calls visit(n, hits so far, hits gained, precision) at each event, and returns how many there
    // are. Where an event gains no hit, the precision is at most that of the last hit, so it
    // changes no maximum.
    template <class Visit>
    size_t walk(size_t threshold, const Column<Totals>& totals, const Visit& visit) const {
        constexpr double kEpsilon = std::numeric_limits<double>::epsilon();  // as pycocotools adds
        const View<Row> events = events_at(threshold);
        int64_t hits = 0, unspared = 0;
        for (size_t n = 0; n < events.size(); ++n) {
            const Totals& event = totals[events[n]];
            hits += event.hit;
            unspared += event.unspared;
            const auto judged =
                static_cast<double>(event.charged + unspared);  // true and false positives
            visit(n, hits, event.hit, static_cast<double>(hits) / (judged + kEpsilon));
        }
        return events.size();
    }

    std::vector<Row> object_images_;
    Column<Row> charged_images_;  // of the detections that are false positives unless matched
    std::vector<Event> events_;
    Column<Row> event_lists_;          // positions in events_, threshold by threshold
    std::vector<size_t> first_event_;  // of each threshold in event_lists_, and then the end
};

}  // namespace evalkit
