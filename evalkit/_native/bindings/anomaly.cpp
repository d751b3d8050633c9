// Ranking the pixels of anomaly maps.
#include "../anomaly/ranking.hpp"
#include "boundary.hpp"

namespace evalkit {
namespace {

void sort(Array<float>& scores) {
    const size_t count = checked_view(scores, "scores", {kAnyLength}).size();
    const Span<float> own{scores.mutable_data(), count};
    without_gil(1, [&](const Workers&) { sort_scores(own); });
}

py::tuple count(const Array<float>& scores, const Array<float>& levels) {
    const View<float> sorted = checked_view(scores, "scores", {kAnyLength}),
                      wanted = checked_view(levels, "levels", {kAnyLength});
    ScoreCounts counts =
        without_gil(1, [&](const Workers&) { return count_scores(sorted, wanted); });
    return py::make_tuple(to_numpy(std::move(counts.below)), to_numpy(std::move(counts.up_to)));
}

}  // namespace

void bind_anomaly(py::module_& module) {
    module.def("sort_scores", &sort, "scores"_a.noconvert());
    module.def("count_scores", &count, "scores"_a.noconvert(), "levels"_a.noconvert());
}

}  // namespace evalkit
