// Lines of words, as label files have them. io/lines/words.py does the same in Arrow.
#pragma once

#include <optional>
#include <string_view>

#include "../support/decimals.hpp"
#include "../support/ids.hpp"
#include "../support/workers.hpp"

namespace evalkit {

enum WordKind : uint8_t { kText = 0, kNumber = 1, kDigits = 2 };

inline bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
inline bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

// Calls visit(word) for each word of a line, while that returns true. With a space as the
// separator, any run of blanks parts words. With another one, words are trimmed, and empty ones at
// the end are dropped.
template <class Visit>
void for_each_word(std::string_view line, char separator, const Visit& visit) {
    const char* at = line.data();
    const char* end = at + line.size();
    while (end > at && (is_blank(end[-1]) || end[-1] == separator)) --end;
    while (at < end) {
        while (is_blank(*at)) ++at;  // the line does not end in one
        const char* const first = at;
        if (separator == ' ') {
            while (at < end && (*at > ' ' || !is_blank(*at))) ++at;
        } else {
            at = std::find(at, end, separator);
        }
        const char* last = at;
        while (last > first && is_blank(last[-1])) --last;
        if (!visit(std::string_view(first, static_cast<size_t>(last - first)))) return;
        if (at < end) ++at;
    }
}

inline std::string_view line_at(std::string_view text, size_t start) {
    const std::string_view rest = text.substr(start);
    return rest.substr(0, rest.find('\n'));
}

struct WordValue {
    WordKind kind = kText;
    double value = kNoValue;
    bool is_out_of_range = false;
};

// What Python's float() gives for a decimal number, or for nan or inf in lower case.
inline WordValue word_value(std::string_view word) {
    const bool is_signed = !word.empty() && (word[0] == '-' || word[0] == '+');
    const double sign = is_signed && word[0] == '-' ? -1 : 1;
    word.remove_prefix(is_signed);
    size_t at = 0;
    uint64_t mantissa = 0;
    const auto take_digits = [&] {
        const size_t first = at;
        for (; at < word.size() && is_decimal_digit(word[at]); ++at)
            mantissa = 10 * mantissa + static_cast<uint64_t>(word[at] - '0');
        return at - first;
    };
    const auto take = [&](char one, char other) {
        return at < word.size() && (word[at] == one || word[at] == other) && ++at;
    };

    const size_t whole = take_digits();
    const bool has_point = take('.', '.');
    const size_t decimals = has_point ? take_digits() : 0;
    if (whole + decimals == 0) {
        if (word == "inf") return {kNumber, sign * std::numeric_limits<double>::infinity()};
        return {word == "nan" ? kNumber : kText};
    }
    const bool has_exponent = take('e', 'E');
    if (has_exponent) {
        take('-', '+');
        if (take_digits() == 0) return {};
    }
    if (at < word.size()) return {};

    double magnitude = kNoValue;
    if (!has_exponent && whole + decimals <= 19 && decimals <= 18)
        magnitude = quick_quotient(mantissa, decimals);
    if (std::isnan(magnitude)) magnitude = convert_number(word);
    const WordKind kind = is_signed || has_point || has_exponent ? kNumber : kDigits;
    return {kind, sign * magnitude, std::isnan(magnitude)};
}

// The lines that have words, and all their words in turn.
struct SplitLines {
    Column<int64_t> line_start, word_count;
    Column<double> value;
    Column<uint8_t> kind;
};

// Nothing if a number is beyond the range of a double.
inline std::optional<SplitLines> split_lines(std::string_view text, char separator,
                                             size_t piece_bytes, const Workers& workers) {
    // A piece has the lines that begin in its stretch of the text.
    const auto for_each_line = [&](size_t piece, const auto& visit) {
        const size_t stop = std::min(text.size(), (piece + 1) * piece_bytes);
        size_t start = piece * piece_bytes;
        if (piece > 0) start += line_at(text.substr(0, stop), start - 1).size();
        while (start < stop) {
            const std::string_view line = line_at(text, start);
            visit(start, line);
            start += line.size() + 1;
        }
    };
    std::atomic<bool> is_odd{false};
    const auto split_piece = [&](size_t piece, SplitLines& part) {
        for_each_line(piece, [&](size_t start, std::string_view line) {
            const size_t before = part.value.size();
            for_each_word(line, separator, [&](std::string_view word) {
                const WordValue read = word_value(word);
                part.value.push_back(read.value);
                part.kind.push_back(read.kind);
                if (read.is_out_of_range) is_odd = true;
                return true;
            });
            if (part.value.size() == before) return;
            part.line_start.push_back(static_cast<int64_t>(start));
            part.word_count.push_back(static_cast<int64_t>(part.value.size() - before));
        });
    };

    // A batch of pieces at a time, so that the next batch can reuse their memory.
    constexpr size_t kPiecesAtOnce = 16;
    const size_t pieces = Workers::block_count(text.size(), piece_bytes);
    std::vector<SplitLines> parts(kPiecesAtOnce);
    SplitLines all;
    for (size_t first = 0; first < pieces && !is_odd; first += kPiecesAtOnce) {
        const size_t count = std::min(kPiecesAtOnce, pieces - first);
        workers.for_each(count, [&](size_t n) {
            SplitLines part = std::move(parts[n]);  // neighbours would share a cache line
            split_piece(first + n, part);
            parts[n] = std::move(part);
        });
        const auto append = [&](auto member) {
            auto& column = all.*member;
            size_t length = column.size();
            for (const SplitLines& part : parts) length += (part.*member).size();
            // Room for the rest of the text. What is never written costs no memory.
            if (length > column.capacity()) column.reserve(2 * length / (first + count) * pieces);
            for (SplitLines& part : parts) {
                auto& values = part.*member;
                column.resize(column.size() + values.size());
                std::copy_backward(values.begin(), values.end(), column.end());
                values.clear();
            }
        };
        append(&SplitLines::line_start);
        append(&SplitLines::word_count);
        append(&SplitLines::value);
        append(&SplitLines::kind);
    }
    if (is_odd) return std::nullopt;
    return all;
}

struct Phrases {
    Column<int64_t> code;  // for each line, a position in `distinct`
    IdTable distinct;
};

// For each line, its words from `first` up to `stop`, joined by spaces.
inline Phrases find_phrases(std::string_view text, char separator, View<int64_t> line_start,
                            View<int64_t> first, View<int64_t> stop, const Workers& workers) {
    constexpr size_t kLinesAtOnce = 1 << 16;
    Phrases phrases;
    phrases.code.resize(line_start.size());
    std::vector<IdTable> tables(Workers::block_count(line_start.size(), kLinesAtOnce));
    workers.for_blocks(line_start.size(), kLinesAtOnce, [&](size_t begin, size_t end) {
        std::string phrase;
        for (size_t row = begin; row < end; ++row) {
            phrase.clear();
            int64_t position = 0;
            const auto line = line_at(text, static_cast<size_t>(line_start[row]));
            for_each_word(line, separator, [&](std::string_view word) {
                if (position > first[row] && position < stop[row]) phrase += ' ';
                if (position >= first[row] && position < stop[row]) phrase += word;
                return ++position < stop[row];
            });
            phrases.code[row] = tables[begin / kLinesAtOnce].code(phrase);
        }
    });
    for (size_t block = 0; block < tables.size(); ++block) {
        const std::vector<int32_t> merged = phrases.distinct.merge(tables[block]);
        const size_t end = std::min(line_start.size(), (block + 1) * kLinesAtOnce);
        for (size_t row = block * kLinesAtOnce; row < end; ++row)
            phrases.code[row] = merged[static_cast<size_t>(phrases.code[row])];
    }
    return phrases;
}

}  // namespace evalkit
