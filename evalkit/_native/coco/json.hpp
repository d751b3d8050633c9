// A validating cursor over JSON text.
#pragma once

#include <string_view>

#include "../support/decimals.hpp"

namespace evalkit {

// Thrown for anything broken or unusual. The Python reader then reads it, or explains the refusal.
struct OddInput {};

[[noreturn]] EVALKIT_OUT_OF_LINE inline void decline() { throw OddInput{}; }

inline void require(bool is_usual) {
    if (!is_usual) decline();
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

class JsonCursor {
   public:
    JsonCursor(const char* begin, const char* end) : at_(begin), end_(end) {}

    // The first character of the next token, or 0 at the end of the text.
    char peek() {
        for (; at_ < end_; ++at_) {
            if (*at_ > ' ' || !is_space(*at_)) return *at_;
        }
        return '\0';
    }

    const char* next_token() {
        peek();
        return at_;
    }

    bool at_end() { return next_token() == end_; }

    bool take(char c) { return take_adjacent(c) || (peek() == c && take_adjacent(c)); }

    void expect(char c) { require(take(c)); }

    bool take_word(std::string_view word) { return peek() == word[0] && take_text(word); }

    // Takes this very text, with no space before it.
    bool take_text(std::string_view text) {
        if (rest().size() < text.size() || std::memcmp(at_, text.data(), text.size()) != 0)
            return false;
        at_ += text.size();
        return true;
    }

    const char* position() const { return at_; }

    std::string_view since(const char* begin) const {
        return {begin, static_cast<size_t>(at_ - begin)};
    }

    // Calls read_element() at each element of an array.
    template <class Read>
    void array(const Read& read_element) {
        expect('[');
        if (take(']')) return;
        do read_element();
        while (take_comma());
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

    // The text of a string up to the next quote, unchecked: for a caller that checks each
    // character.
    std::string_view text_to_quote() {
        expect('"');
        const size_t length = rest().find('"');
        require(length != std::string_view::npos);
        const std::string_view text = rest().substr(0, length);
        at_ += length + 1;
        return text;
    }

    // A whole number of at most 18 digits, written without a point or an exponent.
    int64_t integer() {
        peek();
        const Decimal number = decimal();
        require(number.is_integer && number.digits <= 18);
        const auto magnitude = static_cast<int64_t>(number.mantissa);
        return number.negative ? -magnitude : magnitude;
    }

    // A finite number, rounded correctly.
    double number() {
        const char* begin = next_token();
        const Decimal number = decimal();
        if (number.is_integer && number.digits == 1 && number.mantissa == 0)
            return 0.0;  // as Python reads -0
        if (!number.has_exponent && number.digits <= 19) {
            const double magnitude = quick_quotient(number.mantissa, number.decimals);
            if (!std::isnan(magnitude)) return number.negative ? -magnitude : magnitude;
        }
        const double value = convert_number(since(begin));
        require(!std::isnan(value));
        return value;
    }

    // Checks a value of any kind, and returns its text.
    std::string_view value() {
        const char* begin = next_token();
        skip(0);
        return since(begin);
    }

   private:
    static constexpr int kDeepestNesting = 64;
    static constexpr int kBlock = 16;

    struct Decimal {
        uint64_t mantissa = 0;  // the digits without the point; meaningless beyond 19 of them
        size_t digits = 0;
        size_t decimals = 0;
        bool negative = false;
        bool has_exponent = false;
        bool is_integer = false;
    };

    // With the space that Python writes after it.
    bool take_comma() { return take_text(", ") || take(','); }

    char current() const { return at_ < end_ ? *at_ : '\0'; }
    bool take_adjacent(char c) { return current() == c && (++at_, true); }
    std::string_view rest() const { return {at_, static_cast<size_t>(end_ - at_)}; }

    void skip(int depth) {
        const char first = peek();
        if (first == '[' || first == '{') {
            at_ = end_of_container(*this, depth + 1);
        } else if (first == '"') {
            string();
        } else if (first == '-' || is_digit(first)) {
            decimal();
        } else {
            require(take_word("null") || take_word("true") || take_word("false"));
        }
    }

    // It works on a copy, so that the caller's cursor can stay in registers.
    EVALKIT_HOT_LOOP static const char* end_of_container(JsonCursor json, int depth) {
        require(depth <= kDeepestNesting);
        const bool has_keys = *json.at_++ == '{';
        const char closing = has_keys ? '}' : ']';
        if (json.take(closing)) return json.at_;
        do {
            if (has_keys) {
                json.string();
                json.expect(':');
            }
            json.skip(depth);
        } while (json.take_comma());
        json.expect(closing);
        return json.at_;
    }

    // The next eight bytes, with zeros beyond the end of the text.
    uint64_t next_word() const { return end_ - at_ >= 8 ? load_word(at_) : last_word(at_, end_); }

    EVALKIT_OUT_OF_LINE static uint64_t last_word(const char* at, const char* end) {
        uint64_t word = 0;
        std::memcpy(&word, at, static_cast<size_t>(end - at));
        return word;
    }

    // Compilers turn this into a few vector instructions.
    static bool is_plain_block(const char* block) {
        uint8_t is_special[kBlock];
        for (int n = 0; n < kBlock; ++n) {
            const auto c = static_cast<uint8_t>(block[n]);
            is_special[n] = ((c == '"') | (c == '\\') | (c < ' ')) ? 0xff : 0;
        }
        return (load_word(is_special) | load_word(is_special + 8)) == 0;
    }

    // Moves to the next quote, backslash or control character.
    void skip_plain_characters() {
        while (end_ - at_ >= kBlock && is_plain_block(at_)) at_ += kBlock;
        for (;; at_ += 8) {
            const uint64_t word = next_word();
            const uint64_t marks = mark_below(word ^ in_every_byte('"'), 1) |
                                   mark_below(word ^ in_every_byte('\\'), 1) |
                                   mark_below(word, ' ');
            if (marks != 0) {
                at_ += first_set_byte(marks);
                return;
            }
        }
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
        const char* begin = at_;
        for (unsigned count = 8; count == 8; at_ += count) {
            const uint64_t word = next_word(), marks = mark_non_digit(word);
            count = marks != 0 ? first_set_byte(marks) : 8;
            if (count == 0) break;
            mantissa = mantissa * kPowersOfTen[count] + digits_value(word, count);
        }
        require(at_ > begin);
        return since(begin).size();
    }

    // A number such as 123.456, with up to seven digits and no sign, in a few steps without a loop.
    bool take_short_decimal(Decimal& number) {
        if (end_ - at_ < 9) return false;
        const uint64_t word = load_word(at_);
        const unsigned whole = first_set_byte(mark_non_digit(word) | uint64_t{1} << 63);
        if (at_[whole] != '.') return false;
        const uint64_t before_point = (uint64_t{1} << 8 * whole) - 1;
        const uint64_t without_point = (word & before_point) | (load_word(at_ + 1) & ~before_point);
        const uint64_t marks = mark_non_digit(without_point);
        if (marks == 0) return false;
        const unsigned digits = first_set_byte(marks);
        const bool has_exponent = (at_[digits + 1] | ' ') == 'e';
        const bool has_leading_zero = (at_[0] == '0') & (whole > 1);
        if ((whole == 0) | (digits == whole) | has_exponent | has_leading_zero) return false;
        number.mantissa = digits_value(without_point, digits);
        number.digits = digits;
        number.decimals = digits - whole;
        at_ += digits + 1;
        return true;
    }

    Decimal decimal() {
        Decimal number;
        if (take_short_decimal(number)) return number;
        number.negative = take_adjacent('-');
        const bool begins_with_zero = current() == '0';
        number.digits = take_digits(number.mantissa);
        require(!begins_with_zero | (number.digits == 1));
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

    const char* at_;
    const char* end_;
};

}  // namespace evalkit
