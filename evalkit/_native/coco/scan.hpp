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
        if (json.peek() == '[' && !kind_.truth) {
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

    void scan_records(JsonCursor& json, const Workers& workers, CocoColumns& result) {
        json.expect('[');
        if (json.take(']')) return;
        const char* const start = json.next_token();
        const auto size = static_cast<size_t>(end_ - start);
        const auto limit = [&](size_t piece) {
            return start + std::min(size, piece * piece_bytes_);
        };

        std::vector<Piece> pieces(Workers::block_count(size, piece_bytes_));
        workers.for_each(pieces.size(), [&](size_t n) {
            const char* first = n == 0 ? start : guess_record_start(limit(n), limit(n + 1));
            if (first != nullptr) pieces[n] = scan_piece(first, limit(n + 1));
            if (is_mapped_) release_mapped_pages(limit(n), limit(n + 1));
            bytes_scanned_ += static_cast<size_t>(limit(n + 1) - limit(n));
        });

        std::vector<Piece> chain;
        const char* next = start;
        for (size_t n = 0; chain.empty() || !chain.back().closes_array; ++n) {
            require(n < pieces.size());
            workers.check_interrupt();
            if (next >= limit(n + 1)) continue;  // one long record covers this piece
            chain.push_back(pieces[n].first == next ? std::move(pieces[n])
                                                    : scan_piece(next, limit(n + 1)));
            require(!chain.back().is_odd);
            next = chain.back().next;
        }
        json = JsonCursor(next, end_);
        join(chain, workers, result);
    }

    // The first opening brace that follows a closing brace and a comma.
    const char* guess_record_start(const char* from, const char* to) const {
        const auto token_before = [this](const char* at) {
            while (at > begin_ && is_space(*--at)) continue;
            return at;
        };
        for (const char* at = from; (at = std::find(at, to, '{')) != to; ++at) {
            const char* comma = token_before(at);
            if (*comma == ',' && *token_before(comma) == '}') return at;
        }
        return nullptr;
    }

    EVALKIT_HOT_LOOP Piece scan_piece(const char* first, const char* limit) const {
        Piece piece;
        piece.first = first;
        RecordReader reader(kind_, piece.columns, piece.segmentations);
        reader.reserve(static_cast<size_t>(limit - first));
        JsonCursor json(first, end_);
        try {
            do {
                reader.read(json);
                piece.closes_array = json.take(']');
                if (!piece.closes_array) json.expect(',');
                piece.next = json.next_token();
            } while (!piece.closes_array && piece.next < limit);
        } catch (const OddInput&) {
            piece.is_odd = true;  // or it began in the wrong place
        }
        return piece;
    }

    static void join(std::vector<Piece>& pieces, const Workers& workers, CocoColumns& result) {
        using Columns = RecordColumns;
        Columns& all = result.records;
        const auto concatenate = [&](auto member) {
            std::vector<size_t> start{0};
            for (const Piece& piece : pieces) {
                start.push_back(start.back() + (piece.columns.*member).size());
            }
            if (start.back() == 0) return;
            (all.*member).resize(start.back());
            workers.for_each(pieces.size(), [&](size_t n) {
                const auto part = std::move(pieces[n].columns.*member);
                std::copy(part.begin(), part.end(), (all.*member).begin() + start[n]);
            });
        };
        for (Piece& piece : pieces) {
            renumber(piece.columns.image, piece.columns.image_ids, all.image_ids);
            renumber(piece.columns.category, piece.columns.category_ids, all.category_ids);
            if (!piece.segmentations.length.empty()) {
                result.segmentations.push_back(std::move(piece.segmentations));
            }
        }
        for (auto member : {&Columns::image, &Columns::category}) concatenate(member);
        for (auto member : {&Columns::box, &Columns::score, &Columns::area, &Columns::points}) {
            concatenate(member);
        }
        for (auto member : {&Columns::id, &Columns::point_count, &Columns::num_keypoints}) {
            concatenate(member);
        }
        for (auto member : {&Columns::crowd, &Columns::ignore, &Columns::difficult}) {
            concatenate(member);
        }
    }

    // From a piece's own numbering of ids to that of the whole file.
    static void renumber(Column<int64_t>& codes, const IdTable& own, IdTable& all) {
        std::vector<int32_t> new_code;
        for (const std::string_view text : own.texts()) new_code.push_back(all.code(text));
        for (int64_t& code : codes) code = new_code[code];
    }

    const char* begin_;
    const char* end_;
    bool is_mapped_;
    RecordKind kind_;
    size_t piece_bytes_;
    std::atomic<size_t> bytes_scanned_{0};
};

}  // namespace evalkit
