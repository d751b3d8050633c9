// A COCO file as columns, scanned in pieces on threads.
//
// Each piece guesses where its first record begins. The first piece begins rightly, so it ends
// rightly, and shows whether the next one guessed rightly. One that did not is scanned again.
#pragma once

#include "../support/workers.hpp"
#include "records.hpp"

namespace evalkit {

struct CocoColumns {
    RecordColumns records;
    std::vector<SegmentationTexts> segmentations;
    std::string_view images = "null", categories = "null";  // JSON text, in the file
};

class CocoScanner {
   public:
    // With `is_mapped`, the text is a mapped file, whose pages are released once they are read.
    CocoScanner(std::string_view text, bool is_mapped, RecordKind kind, size_t piece_bytes)
        : begin_(text.data()),
          end_(text.data() + text.size()),
          is_mapped_(is_mapped),
          kind_(kind),
          piece_bytes_(piece_bytes) {}

    size_t bytes_scanned() const { return bytes_scanned_; }

    CocoColumns scan(const Workers& workers) {
        CocoColumns result;
        JsonCursor json(begin_, end_);
        is_lines_ = !kind_.truth && json.peek() == '{' && has_record_lines(json.next_token());
        if (is_lines_ || (json.peek() == '[' && !kind_.truth)) {
            scan_records(json, workers, result);
        } else {
            scan_dataset(json, workers, result);
        }
        require(json.at_end());
        return result;
    }

   private:
    // The records that begin in one stretch of the text.
    struct Piece {
        const char* first = nullptr;  // where the first one begins
        const char* next = nullptr;   // the record after the last, or what follows the array
        bool is_odd = false;
        bool closes_array = false;
        RecordColumns columns;
        SegmentationTexts segmentations;
    };

    // JSON Lines: the first line closes an object, and the next one opens another.
    bool has_record_lines(const char* first) const {
        const std::string_view text(first, static_cast<size_t>(end_ - first));
        const size_t line_end = text.find('\n');
        if (line_end == text.npos) return false;
        return *token_before(first + line_end) == '}' &&
               JsonCursor(first + line_end, end_).peek() == '{';
    }

    const char* token_before(const char* at) const {
        while (at > begin_ && is_space(*--at)) continue;
        return at;
    }

    // Takes what follows a record, and says whether that was the last.
    bool take_separator(JsonCursor& json) const {
        if (is_lines_) {
            const char* record_end = json.position();
            if (json.at_end()) return true;
            require(json.since(record_end).find('\n') != std::string_view::npos);
            return false;
        }
        if (json.take(']')) return true;
        json.expect(',');
        return false;
    }

    void scan_dataset(JsonCursor& json, const Workers& workers, CocoColumns& result) {
        bool has_annotations = false;
        json.object([&](std::string_view key) {
            require(key != "image_id");  // one record, as in JSON Lines
            if (key == "annotations") {
                require(!std::exchange(has_annotations, true));
                return scan_records(json, workers, result);
            }
            const std::string_view value = json.value();
            if (key == "images") result.images = value;
            if (key == "categories") result.categories = value;
        });
        require(has_annotations);
    }

    // A batch of pieces at a time, so that the next batch can reuse their memory.
    void scan_records(JsonCursor& json, const Workers& workers, CocoColumns& result) {
        if (!is_lines_) {
            json.expect('[');
            if (json.take(']')) return;
        }
        const char* const start = json.next_token();
        const char* next = start;
        for (bool is_closed = false; !is_closed;) {
            std::vector<Piece> batch = scan_batch(next, workers);
            next = batch.back().next;
            is_closed = batch.back().closes_array;
            const double share =
                static_cast<double>(next - start) / static_cast<double>(end_ - start);
            append(batch, is_closed ? 1 : 1.1 / share, workers, result);
        }
        json = JsonCursor(next, end_);
    }

    // At least one piece. They follow each other from the record at `start`.
    std::vector<Piece> scan_batch(const char* start, const Workers& workers) {
        const auto size = std::min(static_cast<size_t>(end_ - start), kPiecesAtOnce * piece_bytes_);
        require(size > 0);
        const auto limit = [&](size_t piece) {
            return start + std::min(size, piece * piece_bytes_);
        };
        std::vector<Piece> pieces(Workers::block_count(size, piece_bytes_));
        workers.for_each(pieces.size(), [&](size_t n) {
            const char* first = n == 0 ? start : guess_record_start(limit(n), limit(n + 1));
            if (first != nullptr) pieces[n] = scan_piece(first, limit(n + 1));
        });

        std::vector<Piece> chain;
        const char* next = start;
        for (size_t n = 0; n < pieces.size(); ++n) {
            if (next >= limit(n + 1)) continue;  // one long record covers this piece
            chain.push_back(pieces[n].first == next ? std::move(pieces[n])
                                                    : scan_piece(next, limit(n + 1)));
            require(!chain.back().is_odd);
            next = chain.back().next;
            if (chain.back().closes_array) break;
        }
        if (is_mapped_) release_mapped_pages(start, next);
        bytes_scanned_ = static_cast<size_t>(next - begin_);
        return chain;
    }

    // The first opening brace that follows a closing brace and, in an array, a comma.
    const char* guess_record_start(const char* from, const char* to) const {
        for (const char* at = from; (at = std::find(at, to, '{')) != to; ++at) {
            const char* before = token_before(at);
            if (is_lines_ ? *before == '}' : *before == ',' && *token_before(before) == '}')
                return at;
        }
        return nullptr;
    }

    EVALKIT_HOT_LOOP Piece scan_piece(const char* first, const char* limit) const {
        Piece piece;
        piece.first = first;
        piece.segmentations.is_copied = is_mapped_;
        piece.segmentations.records = {first, 0};
        RecordReader reader(kind_, piece.columns, piece.segmentations);
        reader.reserve(static_cast<size_t>(limit - first));
        JsonCursor json(first, end_);
        try {
            do {
                reader.read(json);
                piece.closes_array = take_separator(json);
                piece.next = json.next_token();
            } while (!piece.closes_array && piece.next < limit);
            piece.segmentations.records = {first, static_cast<size_t>(piece.next - first)};
        } catch (const OddInput&) {
            piece.is_odd = true;  // or it began in the wrong place
        }
        return piece;
    }

    // A column that must grow makes room for `growth` times its new length, as the rest of the file
    // will probably need. Room that is never written costs no memory.
    static void append(std::vector<Piece>& pieces, double growth, const Workers& workers,
                       CocoColumns& result) {
        RecordColumns& all = result.records;
        std::vector<std::vector<size_t>> place(pieces.size());  // of each piece, in each column
        for_each_column([&](auto member) {
            auto& column = all.*member;
            size_t length = column.size();
            for (size_t n = 0; n < pieces.size(); ++n) {
                place[n].push_back(length);
                length += (pieces[n].columns.*member).size();
            }
            if (length > column.capacity())
                column.reserve(static_cast<size_t>(static_cast<double>(length) * growth));
            column.resize(length);
        });
        std::vector<std::vector<int32_t>> image_code, category_code;
        for (Piece& piece : pieces) {
            image_code.push_back(all.image_ids.merge(piece.columns.image_ids));
            category_code.push_back(all.category_ids.merge(piece.columns.category_ids));
            if (!piece.segmentations.span.empty())
                result.segmentations.push_back(std::move(piece.segmentations));
        }
        workers.for_each(pieces.size(), [&](size_t n) {
            RecordColumns& own = pieces[n].columns;
            for (int64_t& code : own.image) code = image_code[n][code];
            for (int64_t& code : own.category) code = category_code[n][code];
            auto start = place[n].begin();
            for_each_column([&](auto member) {
                std::copy((own.*member).begin(), (own.*member).end(),
                          (all.*member).begin() + *start++);
            });
        });
    }

    static constexpr size_t kPiecesAtOnce = 32;

    const char* begin_;
    const char* end_;
    bool is_mapped_;
    bool is_lines_ = false;
    RecordKind kind_;
    size_t piece_bytes_;
    std::atomic<size_t> bytes_scanned_{0};
};

}  // namespace evalkit
