// Decimal numbers as doubles, rounded correctly: to the very bits that Python's float() gives.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>

#include "arrays.hpp"

namespace evalkit {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

constexpr std::array<int64_t, 19> kPowersOfTen = [] {
    std::array<int64_t, 19> powers{1};
    for (size_t n = 1; n < powers.size(); ++n) powers[n] = 10 * powers[n - 1];
    return powers;
}();

// mantissa / 10^decimals, for at most 18 decimals. kNoValue in the rare cases that it cannot
// settle.
inline double quick_quotient(uint64_t mantissa, size_t decimals) {
    constexpr uint64_t kLeadingBit = uint64_t{1} << 52;
    const int64_t divisor = kPowersOfTen[decimals];
    if (mantissa >> 63 != 0) return kNoValue;
    double quotient =
        static_cast<double>(static_cast<int64_t>(mantissa)) / static_cast<double>(divisor);
    if (mantissa <= 2 * kLeadingBit) return quotient;  // exact operands, so it is rounded only once

    // The mantissa was rounded too, as the 17 digits of a float32 are, so the quotient may be one
    // step off. With quotient = significand / 2^shift, the exact remainder shows which way. It is
    // small, so it does no harm that both products overflow.
    uint64_t bits = load_word(&quotient);
    const uint64_t significand = bits % kLeadingBit + kLeadingBit;
    const int64_t shift = 1075 - static_cast<int64_t>(bits >> 52);
    if (shift < 0 || shift > 63 || significand < kLeadingBit + 2) return kNoValue;
    const auto twice_remainder =
        2 *
        static_cast<int64_t>((mantissa << shift) - significand * static_cast<uint64_t>(divisor));
    if (std::abs(twice_remainder) == divisor || std::abs(twice_remainder) >= 3 * divisor)
        return kNoValue;
    bits += static_cast<uint64_t>((twice_remainder > divisor) - (twice_remainder < -divisor));
    std::memcpy(&quotient, &bits, sizeof bits);
    return quotient;
}

// Any JSON number, by the standard library. kNoValue if it is out of range.
EVALKIT_OUT_OF_LINE inline double convert_number(std::string_view text) {
    double result = 0;
#if defined(__cpp_lib_to_chars)
    const bool is_read =
        std::from_chars(text.data(), text.data() + text.size(), result).ec == std::errc{};
#else
    // Apple's library has no from_chars for doubles. In a locale with a decimal comma, strtod stops
    // at the point, and the file goes to the Python reader.
    const std::string terminated(text);
    char* stop = nullptr;
    result = std::strtod(terminated.c_str(), &stop);
    const bool is_read = *stop == '\0';
#endif
    return is_read && std::isfinite(result) ? result : kNoValue;
}

}  // namespace evalkit
