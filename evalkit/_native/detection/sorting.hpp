// Stable sorts of rows: into buckets, and by falling score within each bucket.
#pragma once

#include "../support/radix.hpp"
#include "../support/workers.hpp"

namespace evalkit {

template <class Item>
struct Buckets {
    Column<Item> items;
    std::vector<size_t> start;  // of each bucket, and then the end

    Span<Item> operator[](size_t bucket) {
        return {items.data() + start[bucket], start[bucket + 1] - start[bucket]};
    }
};

// A counting sort of item_of(0), item_of(1)... by bucket_of(0), bucket_of(1)...
template <class BucketOf, class ItemOf>
auto sort_into_buckets(size_t count, size_t buckets, const BucketOf& bucket_of,
                       const ItemOf& item_of, const Workers& workers) {
    // Each block of items has a counter for every bucket, so blocks are long beside the buckets.
    const size_t block = std::max<size_t>(1 << 16, 16 * buckets);
    std::vector<std::vector<Row>> next(Workers::block_count(count, block));
    workers.for_blocks(count, block, [&](size_t begin, size_t end) {
        std::vector<Row>& counts = next[begin / block] = std::vector<Row>(buckets, 0);
        for (size_t n = begin; n < end; ++n) ++counts[bucket_of(n)];
    });
    Buckets<decltype(item_of(0))> sorted;
    Row total = 0;
    for (size_t bucket = 0; bucket < buckets; ++bucket) {
        sorted.start.push_back(total);
        for (std::vector<Row>& counts : next) total += std::exchange(counts[bucket], total);
    }
    sorted.start.push_back(total);
    sorted.items.resize(count);
    workers.for_blocks(count, block, [&](size_t begin, size_t end) {
        std::vector<Row>& place = next[begin / block];
        for (size_t n = begin; n < end; ++n) sorted.items[place[bucket_of(n)]++] = item_of(n);
    });
    return sorted;
}

// A row with the leading half of its score, which decides nearly every comparison.
struct ScoredRow {
    uint32_t key;  // rises as the score falls
    Row row;

    static ScoredRow of(Row row, double score) {
        score += 0.0;  // -0.0 ties with 0.0
        const auto bits = static_cast<uint32_t>(load_word(&score) >> 32);
        return {bits >> 31 ? bits : ~bits & 0x7fffffffu, row};
    }
};

inline void sort_by_key(Span<ScoredRow> rows) {
    constexpr size_t kWorthRadixSort = 512;
    if (rows.size() < kWorthRadixSort) {
        return std::stable_sort(rows.begin(), rows.end(),
                                [](ScoredRow a, ScoredRow b) { return a.key < b.key; });
    }
    radix_sort(rows, [](ScoredRow item) { return item.key; });
}

inline void sort_by_score(Span<ScoredRow> rows, View<double> score) {
    sort_by_key(rows);
    const auto is_higher = [&](ScoredRow a, ScoredRow b) { return score[a.row] > score[b.row]; };
    for (ScoredRow *run = rows.begin(), *end; run != rows.end(); run = end) {
        end = std::find_if(run, rows.end(), [&](ScoredRow item) { return item.key != run->key; });
        if (!std::is_sorted(run, end, is_higher)) std::stable_sort(run, end, is_higher);
    }
}

// Rows by bucket, then by falling score, then in the order row_at(0), row_at(1)...
template <class BucketOf, class RowAt>
Buckets<ScoredRow> order_by_score(View<double> score, size_t buckets, const BucketOf& bucket_of_row,
                                  const RowAt& row_at, const Workers& workers) {
    auto sorted = sort_into_buckets(
        score.size(), buckets, [&](size_t n) { return bucket_of_row(row_at(n)); },
        [&](size_t n) { return ScoredRow::of(row_at(n), score[row_at(n)]); }, workers);
    workers.for_each(buckets, [&](size_t bucket) { sort_by_score(sorted[bucket], score); });
    return sorted;
}

}  // namespace evalkit
