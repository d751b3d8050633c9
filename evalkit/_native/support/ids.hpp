// Numbering the distinct ids of a file. Python decodes each distinct id once, so the rule that 7,
// 7.0 and "7" are one id has a single home.
#pragma once

#include <string>
#include <string_view>

#include "arrays.hpp"

namespace evalkit {

class IdTable {
   public:
    // The ids as they are written, in the order of their first use.
    const std::vector<std::string>& texts() const { return texts_; }

    // The position of this text in texts().
    int32_t code(std::string_view text) {
        const Slot& slot = slot_of(text);
        return slot.code == kFree ? add(text) : slot.code;
    }

    // Adds another table's texts, and returns the position here of each.
    std::vector<int32_t> merge(const IdTable& other) {
        std::vector<int32_t> codes;
        for (const std::string& text : other.texts_) codes.push_back(code(text));
        return codes;
    }

   private:
    static constexpr int32_t kFree = -1;
    static constexpr size_t kLongestExactHash = 7;

    struct Slot {
        uint64_t hash = 0;
        int32_t code = kFree;
    };

    // A short text is its own hash, and needs no other comparison. A long one's has the top bit.
    static uint64_t hash_of(std::string_view text) {
        uint64_t hash = 0;
        for (const char c : text) hash = hash * 257 + static_cast<uint8_t>(c) + 1;
        return text.size() <= kLongestExactHash ? hash : hash | uint64_t{1} << 63;
    }

    // Open addressing: for texts this short, far quicker than unordered_map.
    Slot& slot_of(std::string_view text) {
        const uint64_t hash = hash_of(text);
        for (uint64_t place = hash * 0x9e3779b97f4a7c15u >> 32;; ++place) {
            Slot& slot = slots_[place & (slots_.size() - 1)];
            if (slot.code == kFree) return slot;
            if (slot.hash == hash &&
                (text.size() <= kLongestExactHash || texts_[slot.code] == text))
                return slot;
        }
    }

    EVALKIT_OUT_OF_LINE int32_t add(std::string_view text) {
        texts_.emplace_back(text);
        size_t first_unplaced = texts_.size() - 1;
        if (4 * texts_.size() > slots_.size()) {
            slots_.assign(4 * slots_.size(), Slot{});
            first_unplaced = 0;
        }
        for (size_t n = first_unplaced; n < texts_.size(); ++n) {
            slot_of(texts_[n]) = {hash_of(texts_[n]), static_cast<int32_t>(n)};
        }
        return static_cast<int32_t>(texts_.size() - 1);
    }

    std::vector<std::string> texts_;
    std::vector<Slot> slots_{16};
};

}  // namespace evalkit
