// Numbering the distinct ids of a file. Python decodes each distinct id once, so the rule that 7,
// 7.0 and "7" are one id has a single home.
#pragma once

#include <string>
#include <string_view>

#include "../support/arrays.hpp"

namespace evalkit {

class IdTable {
   public:
    // The ids as JSON text, in the order of their first use.
    const std::vector<std::string>& texts() const { return texts_; }

    // The position of this text in texts().
    int32_t code(std::string_view text) {
        if (2 * texts_.size() >= slots_.size()) grow();
        int32_t& slot = slot_of(text);
        if (slot == kFree) {
            slot = static_cast<int32_t>(texts_.size());
            texts_.emplace_back(text);
        }
        return slot;
    }

   private:
    static constexpr int32_t kFree = -1;

    // Open addressing with the FNV-1a hash: for texts this short, far quicker than unordered_map.
    int32_t& slot_of(std::string_view text) {
        uint64_t hash = 0xcbf29ce484222325u;
        for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3u;
        for (hash ^= hash >> 32;; ++hash) {
            int32_t& slot = slots_[hash & (slots_.size() - 1)];
            if (slot == kFree || texts_[slot] == text) return slot;
        }
    }

    void grow() {
        slots_.assign(std::max<size_t>(1024, 2 * slots_.size()), kFree);
        for (size_t n = 0; n < texts_.size(); ++n) slot_of(texts_[n]) = static_cast<int32_t>(n);
    }

    std::vector<std::string> texts_;
    std::vector<int32_t> slots_;
};

}  // namespace evalkit
