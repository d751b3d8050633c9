// Where each class's positives stand among all examples, without sorting the examples: each score
// is looked up among the few positives of its class. tasks/classification/ranking.py is the
// reference.
#pragma once

#include <functional>
#include <limits>

#include "../support/workers.hpp"

namespace evalkit {

// The key of an example and a class is its value, less each of the example's offsets in turn.
template <class Value>
struct ClassKeys {
    View<Value> values;  // (examples, classes)
    size_t classes;
    View<double> first_offset, second_offset;

    double at(int64_t example, size_t label) const {
        const auto value =
            static_cast<double>(values[static_cast<size_t>(example) * classes + label]);
        return value - first_offset[example] - second_offset[example];
    }
};

// For each positive, class by class and the best first: how many examples score higher, and how
// many at least as high.
struct PositiveRanks {
    Column<int64_t> above, reached;
};

class ClassCounter {
   public:
    explicit ClassCounter(std::vector<double> positives)
        : positives_(std::move(positives)),
          beats_from_(positives_.size() + 1, 0),
          ties_at_(positives_.size(), 0) {
        std::stable_sort(positives_.begin(), positives_.end(), std::greater<>());
    }

    // A key below this changes no count.
    double lowest() const {
        return positives_.empty() ? std::numeric_limits<double>::infinity() : positives_.back();
    }

    void add(double key) {
        if (positives_.empty()) return;
        // The first positive that the key reaches. The search has no branch to mispredict.
        size_t first = 0;
        for (size_t size = positives_.size(); size > 1; size -= size / 2) {
            first += size / 2 * static_cast<size_t>(positives_[first + size / 2 - 1] > key);
        }
        if (positives_[first] == key) {
            ++ties_at_[first];
        } else {
            ++beats_from_[first];
        }
    }

    void write(int64_t* above, int64_t* reached) const {
        int64_t higher = 0, tied = 0;
        for (size_t n = 0; n < positives_.size(); ++n) {
            if (n == 0 || positives_[n] != positives_[n - 1]) {
                higher += tied + beats_from_[n];
                tied = ties_at_[n];
            }
            above[n] = higher;
            reached[n] = higher + tied;
        }
    }

   private:
    std::vector<double> positives_;  // falling
    std::vector<int64_t> beats_from_, ties_at_;
};

// `examples` are those that take part, with repeats. The positives of class c are
// positives[first[c]] up to positives[first[c + 1]].
template <class Value>
PositiveRanks rank_positives(const ClassKeys<Value>& keys, View<int64_t> examples,
                             View<int64_t> positives, View<int64_t> first, const Workers& workers) {
    constexpr size_t kClassesPerTask = 64;  // their tables stay in the processor's cache
    constexpr size_t kExamplesAtOnce = 128;
    PositiveRanks ranks{Column<int64_t>(positives.size()), Column<int64_t>(positives.size())};
    workers.for_blocks(keys.classes, kClassesPerTask, [&](size_t begin, size_t end) {
        std::vector<ClassCounter> counters;
        for (size_t label = begin; label < end; ++label) {
            std::vector<double> own;
            for (int64_t n = first[label]; n < first[label + 1]; ++n)
                own.push_back(keys.at(positives[n], label));
            counters.emplace_back(std::move(own));
        }
        std::vector<double> tile(kClassesPerTask * kExamplesAtOnce);  // (examples, classes)
        double candidates[kExamplesAtOnce];
        for (size_t start = 0; start < examples.size(); start += kExamplesAtOnce) {
            const size_t count = std::min(kExamplesAtOnce, examples.size() - start);
            for (size_t n = 0; n < count; ++n) {
                for (size_t label = begin; label < end; ++label) {
                    tile[n * kClassesPerTask + label - begin] = keys.at(examples[start + n], label);
                }
            }
            for (size_t column = 0; column < counters.size(); ++column) {
                const double lowest = counters[column].lowest();
                size_t kept = 0;
                for (size_t n = 0; n < count; ++n) {
                    candidates[kept] = tile[n * kClassesPerTask + column];
                    kept += candidates[kept] >= lowest;
                }
                for (size_t n = 0; n < kept; ++n) counters[column].add(candidates[n]);
            }
        }
        for (size_t label = begin; label < end; ++label) {
            counters[label - begin].write(ranks.above.data() + first[label],
                                          ranks.reached.data() + first[label]);
        }
    });
    return ranks;
}

}  // namespace evalkit
