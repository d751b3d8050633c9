// Detections in the order of precision curves, and in the order of matching.
// matching/ranking.py is the reference.
#pragma once

#include <optional>

#include "sorting.hpp"

namespace evalkit {

struct Detections {
    View<int64_t> image, label;
    View<double> score;
    std::optional<View<int64_t>> rank;  // for the cap; if not given, the place in image and class
    size_t images, classes;
    bool class_agnostic;
};

struct Ranking {
    // Those within the cap, by class, falling score, image and file order.
    Column<int64_t> row, image, label, rank;
    Column<double> score;
    // The same ones by image, class and falling score, each with its position in the above.
    Column<int64_t> grouped_row, group, position;
};

class DetectionRanker {
   public:
    DetectionRanker(const Detections& detections, const Workers& workers)
        : in_(detections), workers_(workers), classes_(in_.class_agnostic ? 1 : in_.classes) {}

    Ranking rank(int64_t cap) {
        order_by_class_and_score();
        // Sorting that order by image leaves each image's detections by class and score.
        by_image_ = sort_into_buckets(
            out_.row.size(), in_.images, [&](size_t n) { return out_.image[n]; },
            [&](size_t n) { return Placed{static_cast<Row>(out_.row[n]), static_cast<Row>(n)}; },
            workers_);
        list_groups();
        if (std::any_of(out_.rank.begin(), out_.rank.end(), [&](int64_t r) { return r >= cap; })) {
            drop_over_cap(cap);
        }
        return std::move(out_);
    }

   private:
    static constexpr size_t kRowsPerTask = 1 << 15, kImagesPerTask = 256;

    struct Placed {
        Row row, position;
    };

    // Equal scores go by image, then in file order. Class-agnostic, pycocotools lists an image's
    // detections class by class.
    Column<Row> tie_order() const {
        const size_t count = in_.score.size();
        const auto by_image = [&](const auto& row_at) {
            const auto image_at = [&](size_t n) { return in_.image[row_at(n)]; };
            return sort_into_buckets(count, in_.images, image_at, row_at, workers_).items;
        };
        const auto in_file = [](size_t n) { return static_cast<Row>(n); };
        if (!in_.class_agnostic) return by_image(in_file);
        const auto by_label = sort_into_buckets(
            count, in_.classes, [&](size_t n) { return in_.label[n]; }, in_file, workers_);
        return by_image([&](size_t n) { return by_label.items[n]; });
    }

    void order_by_class_and_score() {
        const Column<Row> ties = tie_order();
        const auto label_of = [&](Row row) { return in_.class_agnostic ? 0 : in_.label[row]; };
        const auto sorted = order_by_score(
            in_.score, classes_, label_of, [&](size_t n) { return ties[n]; }, workers_);
        for (auto* column : {&out_.row, &out_.image, &out_.label}) column->resize(ties.size());
        out_.score.resize(ties.size());
        workers_.for_blocks(ties.size(), kRowsPerTask, [&](size_t begin, size_t end) {
            auto next_class = std::upper_bound(sorted.start.begin(), sorted.start.end(), begin);
            for (size_t n = begin; n < end; ++n) {
                while (n >= *next_class) ++next_class;
                const Row row = sorted.items[n].row;
                out_.row[n] = row;
                out_.image[n] = in_.image[row];
                out_.label[n] = next_class - sorted.start.begin() - 1;
                out_.score[n] = in_.score[row];
            }
        });
    }

    void list_groups() {
        for (auto* column : {&out_.rank, &out_.grouped_row, &out_.group, &out_.position}) {
            column->resize(out_.row.size());
        }
        workers_.for_blocks(in_.images, kImagesPerTask, [&](size_t begin, size_t end) {
            for (size_t image = begin; image < end; ++image) list_groups_of(image);
        });
    }

    void list_groups_of(size_t image) {
        int64_t previous_label = -1, place = 0;
        for (size_t n = by_image_.start[image]; n < by_image_.start[image + 1]; ++n) {
            const auto [row, position] = by_image_.items[n];
            const int64_t label = in_.class_agnostic ? 0 : in_.label[row];
            place = label == previous_label ? place + 1 : 0;
            previous_label = label;
            out_.rank[position] = in_.rank ? (*in_.rank)[row] : place;
            out_.grouped_row[n] = row;
            out_.group[n] = static_cast<int64_t>(image * classes_) + label;
            out_.position[n] = position;
        }
    }

    void drop_over_cap(int64_t cap) {
        constexpr Row kDropped = ~Row{0};
        Column<Row> new_position(out_.row.size());
        Row kept = 0;
        for (size_t n = 0; n < new_position.size(); ++n) {
            if (out_.rank[n] >= cap) {
                new_position[n] = kDropped;
                continue;
            }
            for (auto* column : {&out_.row, &out_.image, &out_.label, &out_.rank}) {
                (*column)[kept] = (*column)[n];
            }
            out_.score[kept] = out_.score[n];
            new_position[n] = kept++;
        }
        for (size_t n = 0, to = 0; n < new_position.size(); ++n) {
            const Row position = new_position[out_.position[n]];
            if (position == kDropped) continue;
            out_.grouped_row[to] = out_.grouped_row[n];
            out_.group[to] = out_.group[n];
            out_.position[to++] = position;
        }
        for (auto* column : {&out_.row, &out_.image, &out_.label, &out_.rank, &out_.grouped_row,
                             &out_.group, &out_.position}) {
            column->resize(kept);
        }
        out_.score.resize(kept);
    }

    const Detections& in_;
    const Workers& workers_;
    size_t classes_;
    Buckets<Placed> by_image_;
    Ranking out_;
};

}  // namespace evalkit
