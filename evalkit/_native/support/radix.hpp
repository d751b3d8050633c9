// A stable radix sort by 32-bit keys.
#pragma once

#include <array>
#include <numeric>

#include "arrays.hpp"

namespace evalkit {

template <class Item, class KeyOf>
void radix_sort(Span<Item> items, const KeyOf& key_of) {
    constexpr unsigned kDigitBits = 11, kDigits = 1u << kDigitBits;
    Column<Item> spare(items.size());
    Span<Item> from = items, to{spare.data(), spare.size()};
    for (unsigned shift = 0; shift < 32; shift += kDigitBits, std::swap(from, to)) {
        std::array<Row, kDigits + 1> next{};
        for (const Item item : from) ++next[(key_of(item) >> shift) % kDigits + 1];
        std::partial_sum(next.begin(), next.end(), next.begin());
        for (const Item item : from) to[next[(key_of(item) >> shift) % kDigits]++] = item;
    }
    std::copy(from.begin(), from.end(), items.begin());  // three passes end in the spare
}

}  // namespace evalkit
