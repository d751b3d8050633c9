// Where the scores of defective pixels rank among those of good ones.
#pragma once

#include "../support/radix.hpp"

namespace evalkit {

inline void sort_scores(Span<float> scores) {
    radix_sort(scores, [](float score) {
        uint32_t bits;
        std::memcpy(&bits, &score, sizeof bits);
        return bits >> 31 ? ~bits : bits | 0x80000000u;
    });
}

struct ScoreCounts {
    Column<int64_t> below, up_to;
};

// Both are ascending, so one walk through them counts the scores below each level and up to it.
inline ScoreCounts count_scores(View<float> scores, View<float> levels) {
    ScoreCounts counts{Column<int64_t>(levels.size()), Column<int64_t>(levels.size())};
    constexpr size_t kStride = 8;  // counting so many at once spares most of the branches
    size_t place = 0;
    const auto pass_while = [&](const auto& holds) {
        size_t passed = kStride;
        for (; passed == kStride && place + kStride <= scores.size(); place += passed) {
            passed = 0;
            for (size_t n = 0; n < kStride; ++n) passed += holds(scores[place + n]);
        }
        while (passed == kStride && place < scores.size() && holds(scores[place])) ++place;
        return static_cast<int64_t>(place);
    };
    for (size_t n = 0; n < levels.size(); ++n) {
        counts.below[n] = pass_while([&](float score) { return score < levels[n]; });
        counts.up_to[n] = pass_while([&](float score) { return score <= levels[n]; });
    }
    return counts;
}

}  // namespace evalkit
