// Greedy matching, for every threshold and size range at once.
// matching/greedy.py states the rules, and is the reference.
#pragma once

#include <numeric>
#include <tuple>

#include "../support/workers.hpp"

namespace evalkit {

struct Candidates {
    View<int64_t> detection, object;  // detections ascend, which is falling score within a group
    View<double> similarity;
};

struct MatchRules {
    View<double> thresholds;  // ascending; bit n of a match stands for the nth
    size_t ranges;
    View<bool> counts;    // (objects, ranges) whether the object counts in that range
    View<bool> reusable;  // whether it can absorb any number of detections
};

class Matcher {
   public:
    Matcher(const Candidates& pairs, const MatchRules& rules)
        : pairs_(pairs),
          rules_(rules),
          taken_(rules.counts.size(), 0),
          won_(pairs.detection.size() * rules.ranges, 0) {}

    // (pairs, ranges): the thresholds, as bits, at which each pair is a match. `group` has a value
    // for each detection, and detections of different groups share no object.
    Column<int64_t> match(View<int64_t> group, const Workers& workers) {
        constexpr size_t kPairsPerTask = 1 << 13;
        const size_t count = pairs_.detection.size();
        const auto next_group_start = [&](size_t n, size_t limit) {
            while (n > 0 && n < limit &&
                   group[pairs_.detection[n]] == group[pairs_.detection[n - 1]])
                ++n;
            return n;
        };
        workers.for_blocks(count, kPairsPerTask, [&](size_t begin, size_t end) {
            begin = next_group_start(begin, end);
            if (begin < end) match_in_order(begin, next_group_start(end, count));
        });
        return std::move(won_);
    }

   private:
    struct Choice {
        double similarity;
        int64_t object;
        int64_t passes;  // the thresholds that the similarity reaches
        size_t pair;
    };

    void match_in_order(size_t begin, size_t end) {
        std::vector<Choice> choices;
        for (size_t n = begin; n < end;) {
            choices.clear();
            for (const int64_t own = pairs_.detection[n]; n < end && pairs_.detection[n] == own;
                 ++n) {
                choices.push_back({pairs_.similarity[n], pairs_.object[n], passes(n), n});
            }
            std::stable_sort(choices.begin(), choices.end(), [](const Choice& a, const Choice& b) {
                return std::tie(a.similarity, a.object) > std::tie(b.similarity, b.object);
            });
            for (size_t range = 0; range < rules_.ranges; ++range) choose(choices, range);
        }
    }

    int64_t passes(size_t pair) const {
        int passed = 0;
        for (const double threshold : rules_.thresholds)
            passed += pairs_.similarity[pair] >= threshold;
        return (int64_t{1} << passed) - 1;
    }

    // At each threshold, one detection takes the first free object, among those that count if it
    // can.
    void choose(const std::vector<Choice>& choices, size_t range) {
        int64_t unmatched = ~int64_t{0};
        for (const bool counts : {true, false}) {
            for (const Choice& choice : choices) {
                const size_t cell = static_cast<size_t>(choice.object) * rules_.ranges + range;
                if (rules_.counts[cell] != counts) continue;
                const int64_t won = choice.passes & unmatched & ~taken_[cell];
                won_[choice.pair * rules_.ranges + range] = won;
                unmatched &= ~won;
                if (!rules_.reusable[choice.object]) taken_[cell] |= won;
            }
        }
    }

    const Candidates& pairs_;
    const MatchRules& rules_;
    Column<int64_t> taken_;  // (objects, ranges)
    Column<int64_t> won_;
};

}  // namespace evalkit
