// Summarising and ranking a classifier's scores.
#include <cmath>

#include "../classification/ranking.hpp"
#include "../classification/rows.hpp"
#include "boundary.hpp"

namespace evalkit {
namespace {

template <class Value>
py::tuple summarise(const Array<Value>& values, const Array<int64_t>& labels, bool logits) {
    const View<Value> scores = checked_view(values, "values", {kAnyLength, kAnyLength});
    const auto examples = static_cast<size_t>(values.shape(0)),
               classes = static_cast<size_t>(values.shape(1));
    const View<int64_t> truth = checked_indices(labels, "labels", examples, classes);
    RowSummaries rows = without_gil(
        1, [&](const Workers&) { return summarise_rows(scores, classes, truth, logits); });
    return py::make_tuple(to_numpy(std::move(rows.top)), to_numpy(std::move(rows.place)),
                          to_numpy(std::move(rows.peak)), to_numpy(std::move(rows.truth)),
                          to_numpy(std::move(rows.terms), classes));
}

template <class Value>
py::tuple rank(const Array<Value>& values, const Array<double>& first_offset,
               const Array<double>& second_offset, const Array<int64_t>& examples,
               const Array<double>& positives, const Array<int64_t>& first, size_t threads) {
    const View<Value> scores = checked_view(values, "values", {kAnyLength, kAnyLength});
    const auto rows = static_cast<size_t>(values.shape(0)),
               classes = static_cast<size_t>(values.shape(1));
    const ClassKeys<Value> keys{scores, classes, checked_view(first_offset, "first_offset", {rows}),
                                checked_view(second_offset, "second_offset", {rows})};
    const View<int64_t> taking_part = checked_indices(examples, "examples", kAnyLength, rows);
    const View<double> own = checked_view(positives, "positives", {kAnyLength});
    check(std::all_of(own.begin(), own.end(), [](double key) { return std::isfinite(key); }),
          "positives", "must be finite");
    const View<int64_t> starts = checked_indices(first, "first", classes + 1, own.size() + 1);
    check(std::is_sorted(starts.begin(), starts.end()) && starts[0] == 0 &&
              static_cast<size_t>(starts[classes]) == own.size(),
          "first", "must rise from 0 to the number of positives");
    PositiveRanks ranks = without_gil(threads, [&](const Workers& workers) {
        return rank_positives(keys, taking_part, own, starts, workers);
    });
    return py::make_tuple(to_numpy(std::move(ranks.above)), to_numpy(std::move(ranks.reached)));
}

}  // namespace

void bind_classification(py::module_& module) {
    const auto define = [&](auto summarise_typed, auto rank_typed) {
        module.def("summarise_rows", summarise_typed, "values"_a.noconvert(), "labels"_a,
                   "logits"_a);
        module.def("rank_positives", rank_typed, "values"_a.noconvert(), "first_offset"_a,
                   "second_offset"_a, "examples"_a, "positives"_a, "first"_a, "threads"_a);
    };
    define(&summarise<float>, &rank<float>);
    define(&summarise<double>, &rank<double>);
}

}  // namespace evalkit
