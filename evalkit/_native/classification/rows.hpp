// What each row of a classifier's scores says about its example.
// tasks/classification/outcomes.py is the reference.
#pragma once

#include <limits>

#include "../support/arrays.hpp"

namespace evalkit {

struct RowSummaries {
    Column<int64_t> top;    // the first class with the highest score
    Column<int64_t> place;  // of the true class; among equals, scikit-learn puts the later first
    Column<double> peak, truth;
    Column<double>
        terms;  // (examples, classes) the scores; for logits, less the peak, and -inf at the top
};

// The highest of at least one finite value. Several running maxima let the processor overlap them.
template <class Value>
Value highest(const Value* values, size_t count) {
    constexpr size_t kLanes = 8;
    Value best[kLanes];
    std::fill_n(best, kLanes, values[0]);
    size_t n = 0;
    for (; n + kLanes <= count; n += kLanes) {
        for (size_t lane = 0; lane < kLanes; ++lane)
            best[lane] = std::max(best[lane], values[n + lane]);
    }
    for (; n < count; ++n) best[0] = std::max(best[0], values[n]);
    return *std::max_element(best, best + kLanes);
}

template <class Value>
RowSummaries summarise_rows(View<Value> scores, size_t classes, View<int64_t> labels, bool logits) {
    RowSummaries rows;
    rows.terms.resize(scores.size());
    for (size_t example = 0; example < labels.size(); ++example) {
        const Value* const row = &scores[example * classes];
        const auto label = static_cast<size_t>(labels[example]);
        const Value peak = highest(row, classes), truth = row[label];
        const auto top = static_cast<size_t>(std::find(row, row + classes - 1, peak) - row);
        uint32_t place = 0;
        for (size_t n = 0; n < label; ++n) place += row[n] > truth;
        for (size_t n = label + 1; n < classes; ++n) place += row[n] >= truth;

        double* const terms = &rows.terms[example * classes];
        const double shift = logits ? peak : 0;
        for (size_t n = 0; n < classes; ++n) terms[n] = row[n] - shift;
        if (logits) terms[top] = -std::numeric_limits<double>::infinity();
        rows.top.push_back(top);
        rows.place.push_back(place);
        rows.peak.push_back(row[top]);
        rows.truth.push_back(truth);
    }
    return rows;
}

}  // namespace evalkit
