// Looking at eight bytes in one step. The byte at the lowest address is a word's lowest.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(_MSC_VER)
#include <intrin.h>
#elif __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The native core needs a little-endian processor. evalkit runs without it."
#endif

// Compiles a hot function with all that it calls as one piece, which keeps its state in registers.
#if defined(__GNUC__)
#define EVALKIT_HOT_LOOP __attribute__((flatten, noinline))
#define EVALKIT_OUT_OF_LINE __attribute__((noinline))
#else
#define EVALKIT_HOT_LOOP
#define EVALKIT_OUT_OF_LINE __declspec(noinline)
#endif

namespace evalkit {

inline std::uint64_t load_word(const void* bytes) {
    std::uint64_t word;
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

constexpr std::uint64_t in_every_byte(std::uint8_t value) { return 0x0101010101010101u * value; }

// The position of the first byte that is not 0. There must be one.
inline unsigned first_set_byte(std::uint64_t word) {
#if defined(_MSC_VER)
    unsigned long bit;
    _BitScanForward64(&bit, word);
    return bit / 8;
#else
    return static_cast<unsigned>(__builtin_ctzll(word)) / 8;
#endif
}

// Marks the first byte under `limit`, which is at most 128. Later bytes may be marked wrongly.
constexpr std::uint64_t mark_below(std::uint64_t word, std::uint8_t limit) {
    return (word - in_every_byte(limit)) & ~word & in_every_byte(0x80);
}

// Marks the first byte that is no decimal digit. Later bytes may be marked wrongly.
constexpr std::uint64_t mark_non_digit(std::uint64_t word) {
    return ((word - in_every_byte('0')) | (word + in_every_byte(0x7f - '9'))) & in_every_byte(0x80);
}

// The number that the first `count` bytes spell, for 1 to 8 decimal digits.
constexpr std::uint64_t digits_value(std::uint64_t word, unsigned count) {
    const std::uint64_t digits = (word & in_every_byte(0x0f)) << 8 * (8 - count);
    const std::uint64_t twos = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ffu;
    const std::uint64_t fours = (twos * 100 + (twos >> 16)) & 0x0000ffff0000ffffu;
    return (fours * 10000 + (fours >> 32)) & 0xffffffffu;
}

}  // namespace evalkit
