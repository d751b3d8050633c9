// A validating cursor over JSON text.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>

#include "../support/arrays.hpp"

namespace evalkit {

// Thrown for anything broken or unusual. The Python reader then reads it, or explains the refusal.
struct OddInput {};

inline void require(bool is_usual) {
    if (!is_usual) throw OddInput{};
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

class JsonCursor {
   public:
    JsonCursor(const char* begin, const char* end) : at_(begin), end_(end) {}

    // The first character of the next token, or 0 at the end of the text.
    char peek() {
        while (at_ < end_ && is_space(*at_)) ++at_;
        return current();
    }

    const char* next_token() {
        peek();
        return at_;
    }

    bool at_end() { return next_token() == end_; }

    bool take(char c) { return peek() == c && (++at_, true); }

    void expect(char c) { require(take(c)); }

    bool take_word(std::string_view word) {
        if (peek() != word[0] || rest().substr(0, word.size()) != word) return false;
        at_ += word.size();
        return true;
    }

    // Calls read_element() at each element of an array.
    template <class Read>
    void array(const Read& read_element) {
        expect('[');
        if (take(']')) return;
        do read_element();
        while (take(','));
        expect(']');
    }

    // Calls read_value(key) at each value of an object.
    template <class Read>
    void object(const Read& read_value) {
        expect('{');
        if (take('}')) return;
        do read_value(key());
        while (take(','));
        expect('}');
    }

    // A key and its colon. With an escape it could spell any field's name, so that is odd.
    std::string_view key() {
        expect('"');
        const char* begin = at_;
        skip_plain_characters();
        const std::string_view name = since(begin);
        require(take_adjacent('"'));
        expect(':');
        return name;
    }

    // The text between a string's quotes, with its escapes as they are written.
    std::string_view string() {
        expect('"');
        const char* begin = at_;
        for (skip_plain_characters(); take_adjacent('\\'); skip_plain_characters()) skip_escape();
        const std::string_view text = since(begin);
        require(take_adjacent('"'));
        return text;
    }

    // A whole number of at most 18 digits, written without a point or an exponent.
    int64_t integer() {
        const Decimal number = decimal();
        require(number.is_integer && number.digits <= 18);
        const auto magnitude = static_cast<int64_t>(number.mantissa);
        return number.negative ? -magnitude : magnitude;
    }

    // A finite number, rounded correctly.
    double number() {
        static constexpr double kPowersOfTen[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                                  1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                                  1e14, 1e15, 1e16, 1e17, 1e18};
        const char* begin = next_token();
        const Decimal number = decimal();
        if (number.has_exponent || number.digits > 19 || number.mantissa > uint64_t{1} << 53) {
            return convert_exactly(since(begin));
        }
        if (number.is_integer && number.mantissa == 0) return 0.0;  // Python's -0 has no sign
        // Both operands are exact, so the quotient is rounded only once.
        const double magnitude = static_cast<double>(static_cast<int64_t>(number.mantissa)) /
                                 kPowersOfTen[number.decimals];
        return number.negative ? -magnitude : magnitude;
    }

    // Checks a value of any kind, and returns its text.
    std::string_view value() {
        const char* begin = next_token();
        skip(0);
        return since(begin);
    }

   private:
    static constexpr int kDeepestNesting = 64;

    struct Decimal {
        uint64_t mantissa = 0;  // the digits without the point; meaningless beyond 19 of them
        size_t digits = 0;
        size_t decimals = 0;
        bool negative = false;
        bool has_exponent = false;
        bool is_integer = false;
    };

    char current() const { return at_ < end_ ? *at_ : '\0'; }
    bool take_adjacent(char c) { return current() == c && (++at_, true); }
    std::string_view since(const char* begin) const {
        return {begin, static_cast<size_t>(at_ - begin)};
    }
    std::string_view rest() const { return {at_, static_cast<size_t>(end_ - at_)}; }

    void skip(int depth) {
        const char first = peek();
        if (first == '[' || first == '{') return skip_container(depth + 1);
        if (first == '"') {
            string();
        } else if (first == '-' || is_digit(first)) {
            decimal();
        } else {
            require(take_word("null") || take_word("true") || take_word("false"));
        }
    }

    void skip_container(int depth) {
        require(depth <= kDeepestNesting);
        const bool has_keys = *at_++ == '{';
        const char closing = has_keys ? '}' : ']';
        if (take(closing)) return;
        do {
            if (has_keys) {
                string();
                expect(':');
            }
            if (is_digit(peek())) {
                decimal();  // most of a file of annotations is the numbers of its polygons
            } else {
                skip(depth);
            }
        } while (take(','));
        expect(closing);
    }

    // Moves to the next quote, backslash or control character.
    void skip_plain_characters() {
        const auto has_byte_below = [](uint64_t word, uint8_t limit) {
            return (word - in_every_byte(limit)) & ~word & in_every_byte(0x80);
        };
        const char* at = at_;
        for (; end_ - at >= 8; at += 8) {
            const uint64_t word = load_word(at);
            if (has_byte_below(word ^ in_every_byte('"'), 1) |
                has_byte_below(word ^ in_every_byte('\\'), 1) | has_byte_below(word, ' ')) {
                break;
            }
        }
        while (at < end_ && *at != '"' && *at != '\\' && static_cast<uint8_t>(*at) >= ' ') ++at;
        at_ = at;
    }

    void skip_escape() {
        const auto skip_one_of = [this](std::string_view allowed) {
            require(allowed.find(current()) != allowed.npos);
            ++at_;
        };
        if (!take_adjacent('u')) return skip_one_of("\\\"/bfnrt");
        for (int digit = 0; digit < 4; ++digit) skip_one_of("0123456789abcdefABCDEF");
    }

    // Appends at least one digit to `mantissa`, and returns how many.
    size_t take_digits(uint64_t& mantissa) {
        const char* at = at_;
        uint64_t value = mantissa;
        for (; at < end_ && is_digit(*at); ++at) value = value * 10 + (*at - '0');
        const auto count = static_cast<size_t>(at - at_);
        require(count > 0);
        at_ = at;
        mantissa = value;
        return count;
    }

    Decimal decimal() {
        Decimal number;
        number.negative = take('-');
        number.digits = take_adjacent('0') ? 1 : take_digits(number.mantissa);
        if (take_adjacent('.')) number.decimals = take_digits(number.mantissa);
        number.digits += number.decimals;
        number.has_exponent = take_adjacent('e') || take_adjacent('E');
        if (number.has_exponent) {
            if (!take_adjacent('-')) take_adjacent('+');
            uint64_t exponent = 0;
            take_digits(exponent);
        }
        number.is_integer = number.decimals == 0 && !number.has_exponent;
        return number;
    }

    static double convert_exactly(std::string_view text) {
        double result = 0;
#if defined(__cpp_lib_to_chars)
        require(std::from_chars(text.data(), text.data() + text.size(), result).ec == std::errc{});
#else
        // Apple's library has no from_chars for doubles. In a locale with a decimal comma, strtod
        // stops at the point, and the file goes to the Python reader.
        const std::string terminated(text);
        char* stop = nullptr;
        result = std::strtod(terminated.c_str(), &stop);
        require(*stop == '\0');
#endif
        require(std::isfinite(result));
        return result;
    }

    const char* at_;
    const char* end_;
};

}  // namespace evalkit
