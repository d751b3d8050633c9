// Where each class's positives stand among all examples, without sorting the examples: each score
// is looked up among the few positives of its class. tasks/classification/ranking.py is the
// reference.
#pragma once

#include <functional>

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

// Counts the keys of one class against its positives. The span of the positives is cut into equal
// bins. Most keys fall in a bin without a positive, and then it is enough to count the bin.
class ClassCounter {
   public:
    explicit ClassCounter(std::vector<double> positives)
        : positives_(std::move(positives)),
          beats_from_(positives_.size() + 1, 0),
          ties_at_(positives_.size(), 0),
          in_bin_(std::clamp<size_t>(16 * positives_.size(), 4, kMostBins), 0) {
        if (positives_.empty()) return;
        std::stable_sort(positives_.begin(), positives_.end(), std::greater<>());
        last_bin_ = static_cast<double>(in_bin_.size() - 1);
        lowest_ = positives_.back();
        scale_ = (last_bin_ - 2) / std::clamp(positives_.front() - lowest_, 1e-300, 1e300);
        for (const double key : positives_) in_bin_[bin_of(key)] = kHasPositive;
    }

    // However it rounds, a higher key is never in a lower bin.
    Row bin_of(double key) const {
        const double place = (key - lowest_) * scale_ + 1;
        return static_cast<Row>(
            static_cast<int32_t>(std::min(last_bin_, std::max(first_bin_, place))));
    }

    // Returns false for a bin that has a positive, whose keys need add_by_search.
    bool add_to_bin(Row bin) {
        const bool is_plain = in_bin_[bin] != kHasPositive;
        in_bin_[bin] += is_plain;
        return is_plain;
    }

    void add_by_search(double key) {
        size_t first = 0;  // the first positive that the key reaches, found without a branch
        for (size_t size = positives_.size(); size > 1; size -= size / 2) {
            first += positives_[first + size / 2 - 1] > key ? size / 2 : 0;
        }
        if (positives_[first] == key) {
            ++ties_at_[first];
        } else if (positives_[first] < key) {
            ++beats_from_[first];
        }
    }

    void write(int64_t* above, int64_t* reached) const {
        int64_t higher = 0, tied = 0;
        size_t bin = in_bin_.size() - 1;
        for (size_t n = 0; n < positives_.size(); ++n) {
            for (; bin > bin_of(positives_[n]); --bin) higher += std::max(in_bin_[bin], 0);
            if (n == 0 || positives_[n] != positives_[n - 1]) {
                higher += tied + beats_from_[n];
                tied = ties_at_[n];
            }
            above[n] = higher;
            reached[n] = higher + tied;
        }
    }

   private:
    static constexpr size_t kMostBins = 1 << 12;
    static constexpr int32_t kHasPositive = -1;

    std::vector<double> positives_;  // falling
    std::vector<int64_t> beats_from_, ties_at_;
    std::vector<int32_t> in_bin_;
    // The first bin is a variable, since GCC would compare with a constant by a branch.
    double lowest_ = 0, scale_ = 0, first_bin_ = 0, last_bin_ = 0;
};

constexpr size_t kExamplesAtOnce = 64;  // their part of the scores stays in the nearest cache

// In short loops, whose steps the processor can overlap. One long one takes twice as long.
template <class Value>
EVALKIT_HOT_LOOP void count_examples(const ClassKeys<Value>& keys, View<int64_t> examples,
                                     size_t first_label, std::vector<ClassCounter>& counters) {
    double key[kExamplesAtOnce];
    Row bin[kExamplesAtOnce], reaching[kExamplesAtOnce];
    for (size_t column = 0; column < counters.size(); ++column) {
        ClassCounter& counter = counters[column];
        for (size_t n = 0; n < examples.size(); ++n)
            key[n] = keys.at(examples[n], first_label + column);
        for (size_t n = 0; n < examples.size(); ++n) bin[n] = counter.bin_of(key[n]);
        size_t kept = 0;
        for (Row n = 0; n < examples.size(); ++n) {  // most keys are below every positive
            reaching[kept] = n;
            kept += bin[n] > 0;
        }
        for (size_t n = 0; n < kept; ++n) {
            if (!counter.add_to_bin(bin[reaching[n]])) counter.add_by_search(key[reaching[n]]);
        }
    }
}

// `examples` are those that take part, with repeats. The keys of class c's positives are
// positives[first[c]] up to positives[first[c + 1]].
template <class Value>
PositiveRanks rank_positives(const ClassKeys<Value>& keys, View<int64_t> examples,
                             View<double> positives, View<int64_t> first, const Workers& workers) {
    constexpr size_t kClassesPerTask = 128;  // their tables stay in the processor's cache
    PositiveRanks ranks{Column<int64_t>(positives.size()), Column<int64_t>(positives.size())};
    workers.for_blocks(keys.classes, kClassesPerTask, [&](size_t begin, size_t end) {
        std::vector<ClassCounter> counters;
        for (size_t label = begin; label < end; ++label) {
            counters.emplace_back(std::vector<double>(positives.begin() + first[label],
                                                      positives.begin() + first[label + 1]));
        }
        for (size_t start = 0; start < examples.size(); start += kExamplesAtOnce) {
            const View<int64_t> some(&examples[start],
                                     std::min(kExamplesAtOnce, examples.size() - start));
            count_examples(keys, some, begin, counters);
        }
        for (size_t label = begin; label < end; ++label) {
            counters[label - begin].write(ranks.above.data() + first[label],
                                          ranks.reached.data() + first[label]);
        }
    });
    return ranks;
}

}  // namespace evalkit
