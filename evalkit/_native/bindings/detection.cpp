// Ranking, pairing, matching and accumulating detections.
#include "../detection/accumulation.hpp"
#include "../detection/geometries.hpp"
#include "../detection/matching.hpp"
#include "../detection/oriented.hpp"
#include "../detection/ranking.hpp"
#include "boundary.hpp"

namespace evalkit {
namespace {

using Integers = Array<int64_t>;
using Floats = Array<double>;
using Flags = Array<bool>;

// The array attributes of a Python object, kept alive for as long as their views are in use.
class Fields {
   public:
    explicit Fields(py::object owner) : owner_(std::move(owner)) {}

    template <class T>
    View<T> view(const char* name, std::initializer_list<size_t> shape) {
        return checked_view(hold<T>(name), name, shape);
    }

    View<int64_t> indices(const char* name, size_t length, size_t bound) {
        return checked_indices(hold<int64_t>(name), name, length, bound);
    }

    // One row of a matrix with `length` columns.
    template <class T>
    View<T> row(const char* name, size_t index, size_t length) {
        const Array<T> array = owner_.attr(name)[py::int_(index)].template cast<Array<T>>();
        held_.push_back(array);
        return checked_view(array, name, {length});
    }

    std::vector<std::string_view> texts(const char* name) {
        std::vector<std::string_view> texts;
        for (const py::buffer& buffer : owner_.attr(name).cast<std::vector<py::buffer>>()) {
            texts.push_back(buffers_.emplace_back(buffer).text());
        }
        return texts;
    }

   private:
    template <class T>
    Array<T> hold(const char* name) {
        const auto array = owner_.attr(name).cast<Array<T>>();
        held_.push_back(array);
        return array;
    }

    py::object owner_;
    std::vector<py::object> held_;
    std::vector<HeldBytes> buffers_;
};

py::array order_rows_by_score(const Integers& bucket, size_t buckets, const Floats& score,
                              size_t threads) {
    const View<double> scores = checked_view(score, "score", {kAnyLength});
    const View<int64_t> bucket_of = checked_indices(bucket, "bucket", scores.size(), buckets);
    check(buckets <= kMostRows, "buckets", "is too large");
    return to_numpy(without_gil(threads, [&](const Workers& workers) {
        const auto sorted = order_by_score(
            scores, buckets, [&](Row row) { return bucket_of[row]; },
            [](size_t n) { return static_cast<Row>(n); }, workers);
        Column<int64_t> order(scores.size());
        for (size_t n = 0; n < order.size(); ++n) order[n] = sorted.items[n].row;
        return order;
    }));
}

py::dict rank_detections(const Integers& image, const Integers& label, const Floats& score,
                         const std::optional<Integers>& rank, size_t images, size_t classes,
                         bool class_agnostic, int64_t cap, size_t threads) {
    check(images <= kMostRows && classes <= kMostRows, "images or classes", "is too large");
    const View<double> scores = checked_view(score, "score", {kAnyLength});
    const size_t count = scores.size();
    const Detections detections{
        checked_indices(image, "image", count, images),
        checked_indices(label, "label", count, classes),
        scores,
        rank ? std::optional(checked_view(*rank, "rank", {count})) : std::nullopt,
        images,
        classes,
        class_agnostic};
    Ranking out = without_gil(threads, [&](const Workers& workers) {
        return DetectionRanker(detections, workers).rank(cap);
    });
    return py::dict(
        "row"_a = to_numpy(std::move(out.row)), "image"_a = to_numpy(std::move(out.image)),
        "label"_a = to_numpy(std::move(out.label)), "score"_a = to_numpy(std::move(out.score)),
        "rank"_a = to_numpy(std::move(out.rank)),
        "grouped_row"_a = to_numpy(std::move(out.grouped_row)),
        "group"_a = to_numpy(std::move(out.group)),
        "position"_a = to_numpy(std::move(out.position)));
}

Side checked_side(Fields& side, size_t instances) {
    const View<int64_t> rows = side.indices("rows", kAnyLength, instances);
    return {rows, side.view<int64_t>("group", {rows.size()})};
}

template <class Geometry>
py::tuple pairs_of(const py::object& detections, size_t all_detections, const py::object& objects,
                   size_t all_objects, const Geometry& geometry, double floor, size_t threads) {
    check(floor > 0, "floor", "must be positive");
    Fields detection_fields(detections), object_fields(objects);
    const Side ours = checked_side(detection_fields, all_detections);
    const Side theirs = checked_side(object_fields, all_objects);
    Pairs pairs = without_gil(threads, [&](const Workers& workers) {
        return find_pairs(ours, theirs, geometry, floor, workers);
    });
    return py::make_tuple(to_numpy(std::move(pairs.detection)), to_numpy(std::move(pairs.object)),
                          to_numpy(std::move(pairs.similarity)));
}

py::tuple box_pairs(const py::object& detections, const py::object& objects,
                    const Floats& predicted, const Floats& truth, const Flags& crowd, double floor,
                    size_t threads) {
    const View<bool> crowds = checked_view(crowd, "crowd", {kAnyLength});
    const BoxGeometry geometry{checked_view(predicted, "predicted", {kAnyLength, 4}),
                               checked_view(truth, "truth", {crowds.size(), 4}), crowds};
    return pairs_of(detections, geometry.predicted.size() / 4, objects, crowds.size(), geometry,
                    floor, threads);
}

py::tuple oriented_pairs(const py::object& detections, const py::object& objects,
                         const Floats& predicted, const Floats& truth, const Flags& crowd,
                         double floor, size_t threads) {
    const View<bool> crowds = checked_view(crowd, "crowd", {kAnyLength});
    const OrientedGeometry geometry{checked_view(predicted, "predicted", {kAnyLength, 4, 2}),
                                    checked_view(truth, "truth", {crowds.size(), 4, 2}), crowds};
    return pairs_of(detections, geometry.predicted.size() / 8, objects, crowds.size(), geometry,
                    floor, threads);
}

MaskColumns checked_masks(Fields& masks) {
    const View<int32_t> area = masks.view<int32_t>("area", {kAnyLength});
    return {masks.texts("chunks"), masks.view<int64_t>("span", {area.size(), 3}),
            masks.view<int32_t>("size", {area.size(), 2}), area,
            masks.view<int32_t>("bounds", {area.size(), 4})};
}

py::tuple mask_pairs(const py::object& detections, const py::object& objects,
                     const py::object& predicted, const py::object& truth, const Flags& crowd,
                     double floor, size_t threads, double boundary_ratio) {
    check(boundary_ratio >= 0 && boundary_ratio <= 1, "boundary_ratio", "is out of range");
    Fields predicted_fields(predicted), true_fields(truth);
    const MaskColumns ours = checked_masks(predicted_fields), theirs = checked_masks(true_fields);
    const MaskGeometry geometry(ours, theirs, checked_view(crowd, "crowd", {theirs.area.size()}),
                                boundary_ratio);
    return pairs_of(detections, ours.area.size(), objects, theirs.area.size(), geometry, floor,
                    threads);
}

py::array match(const py::object& pairs, const Integers& group, const Floats& thresholds,
                const Flags& counts, const Flags& reusable, size_t threads) {
    const View<int64_t> groups = checked_view(group, "group", {kAnyLength});
    const View<bool> reusables = checked_view(reusable, "reusable", {kAnyLength});
    const View<bool> counting = checked_view(counts, "counts", {reusables.size(), kAnyLength});
    const MatchRules rules{checked_view(thresholds, "thresholds", {kAnyLength}),
                           static_cast<size_t>(counts.shape(1)), counting, reusables};
    check(rules.thresholds.size() < 63, "thresholds", "has more than an integer has bits");
    Fields fields(pairs);
    const View<double> similarity = fields.view<double>("similarity", {kAnyLength});
    const Candidates candidates{fields.indices("detection", similarity.size(), groups.size()),
                                fields.indices("object", similarity.size(), reusables.size()),
                                similarity};
    return to_numpy(without_gil(threads,
                                [&](const Workers& workers) {
                                    return Matcher(candidates, rules).match(groups, workers);
                                }),
                    rules.ranges);
}

// The tallies of all classes in one size range. Its methods may run on several threads at once.
class PRAccumulator {
   public:
    PRAccumulator(const py::object& outcomes, const Integers& bits, size_t area, int64_t cap,
                  size_t threads)
        : images_(outcomes.attr("images").cast<size_t>()),
          thresholds_(static_cast<size_t>(bits.size())),
          threads_(threads),
          classes_(outcomes.attr("classes").cast<size_t>()) {
        check(images_ <= kMostRows, "images", "is too large");
        const View<int64_t> wanted = checked_indices(bits, "bits", kAnyLength, 63);
        Fields detections(outcomes.attr("detections")), objects(outcomes.attr("objects")),
            matches(outcomes.attr("matches"));
        Outcomes all;
        all.detection_image = detections.indices("image", kAnyLength, images_);
        all.object_image = objects.indices("image", kAnyLength, images_);
        const size_t predicted = all.detection_image.size(), labelled = all.object_image.size();
        all.detection_label = detections.view<int64_t>("label", {predicted});
        all.detection_rank = detections.view<int64_t>("rank", {predicted});
        all.detection_counts = detections.row<bool>("counts", area, predicted);
        all.object_label = objects.indices("label", labelled, classes_.size());
        all.object_counts = objects.row<bool>("counts", area, labelled);
        all.match_detection = matches.indices("detection", kAnyLength, predicted);
        check(std::is_sorted(all.match_detection.begin(), all.match_detection.end()), "matches",
              "must be in order");
        all.match_object = matches.indices("object", all.match_detection.size(), labelled);
        all.match_thresholds =
            matches.row<int64_t>("threshold_bits", area, all.match_detection.size());

        for (size_t n = 0; n < labelled; ++n) {
            if (all.object_counts[n]) classes_[all.object_label[n]].add_object(all.object_image[n]);
        }
        for_each_class([&](size_t label) {
            classes_[label].add_detections(all, static_cast<int64_t>(label), wanted, cap);
        });
    }

    py::array support(const std::optional<Integers>& weights) const {
        const ImageWeights each = checked_weights(weights);
        Column<int64_t> totals;
        for (const ClassAccumulator& accumulator : classes_)
            totals.push_back(accumulator.support(each));
        return to_numpy(std::move(totals));
    }

    py::array found(int64_t cap, const std::optional<Integers>& weights) const {
        const ImageWeights each = checked_weights(weights);
        Column<int64_t> totals(thresholds_ * classes_.size());
        for_each_class([&](size_t label) {
            for (size_t t = 0; t < thresholds_; ++t)
                totals[cell(t, label)] = classes_[label].found(t, cap, each);
        });
        return to_numpy(std::move(totals), classes_.size());
    }

    py::array precision(const Floats& grid, const std::optional<Integers>& weights) const {
        const View<double> recalls = checked_view(grid, "grid", {kAnyLength});
        check(!recalls.empty(), "grid", "is empty");
        const ImageWeights each = checked_weights(weights);
        Column<double> curves(thresholds_ * classes_.size() * recalls.size());
        for_each_class([&](size_t label) {
            classes_[label].precision(
                recalls, each, [&](size_t t) { return &curves[cell(t, label) * recalls.size()]; });
        });
        return to_numpy(std::move(curves)).reshape({thresholds_, classes_.size(), recalls.size()});
    }

    py::array precision_sums(const std::optional<Integers>& weights) const {
        const ImageWeights each = checked_weights(weights);
        Column<double> sums(thresholds_ * classes_.size());
        for_each_class([&](size_t label) {
            classes_[label].precision_sums(
                each, [&](size_t t) -> double& { return sums[cell(t, label)]; });
        });
        return to_numpy(std::move(sums), classes_.size());
    }

   private:
    size_t cell(size_t threshold, size_t label) const {
        return threshold * classes_.size() + label;
    }

    ImageWeights checked_weights(const std::optional<Integers>& weights) const {
        return weights ? checked_indices(*weights, "weights", images_, kMostRows).data() : nullptr;
    }

    template <class Work>
    void for_each_class(const Work& work) const {
        without_gil(threads_,
                    [&](const Workers& workers) { workers.for_each(classes_.size(), work); });
    }

    size_t images_, thresholds_, threads_;
    std::vector<ClassAccumulator> classes_;
};

}  // namespace

void bind_detection(py::module_& module) {
    module.def("order_by_score", &order_rows_by_score, "bucket"_a, "buckets"_a, "score"_a,
               "threads"_a);
    module.def("rank_detections", &rank_detections, "image"_a, "label"_a, "score"_a, "rank"_a,
               py::kw_only(), "images"_a, "classes"_a, "class_agnostic"_a, "cap"_a, "threads"_a);
    module.def("box_pairs", &box_pairs, "detections"_a, "objects"_a, "predicted"_a, "truth"_a,
               "crowd"_a, "floor"_a, "threads"_a);
    module.def("mask_pairs", &mask_pairs, "detections"_a, "objects"_a, "predicted"_a, "truth"_a,
               "crowd"_a, "floor"_a, "threads"_a, "boundary_ratio"_a = 0.0);
    module.def("oriented_pairs", &oriented_pairs, "detections"_a, "objects"_a, "predicted"_a,
               "truth"_a, "crowd"_a, "floor"_a, "threads"_a);
    module.def("match", &match, "pairs"_a, "group"_a, "thresholds"_a, "counts"_a, "reusable"_a,
               "threads"_a);
    py::class_<PRAccumulator>(module, "PRAccumulator")
        .def(py::init<const py::object&, const Integers&, size_t, int64_t, size_t>(), "outcomes"_a,
             "bits"_a, "area"_a, "cap"_a, "threads"_a)
        .def("support", &PRAccumulator::support, "weights"_a)
        .def("found", &PRAccumulator::found, "cap"_a, "weights"_a)
        .def("precision", &PRAccumulator::precision, "grid"_a, "weights"_a)
        .def("precision_sums", &PRAccumulator::precision_sums, "weights"_a);
}

}  // namespace evalkit
