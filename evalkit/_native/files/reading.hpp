// Reading small files. Whatever fails here is read again by Python, which says why.
#pragma once

#include <cstdio>
#include <optional>
#include <string>

#include "../support/arrays.hpp"

namespace evalkit {

class OpenFile {
   public:
    explicit OpenFile(const std::string& path) : file_(std::fopen(path.c_str(), "rb")) {}
    OpenFile(const OpenFile&) = delete;
    ~OpenFile() {
        if (file_ != nullptr) std::fclose(file_);
    }

    // The next `count` bytes. There are fewer at the end of the file, and none after an error.
    std::string take(size_t count) {
        std::string bytes(count, '\0');
        bytes.resize(file_ == nullptr ? 0 : std::fread(bytes.data(), 1, count, file_));
        return bytes;
    }

    bool skip(size_t count) {
        return file_ != nullptr && std::fseek(file_, static_cast<long>(count), SEEK_CUR) == 0;
    }

    std::optional<std::string> whole() {
        if (file_ == nullptr) return std::nullopt;
        std::string bytes;
        char block[1 << 14];
        for (size_t count = sizeof block; count == sizeof block;) {
            count = std::fread(block, 1, sizeof block, file_);
            bytes.append(block, count);
        }
        if (std::ferror(file_)) return std::nullopt;
        return bytes;
    }

   private:
    std::FILE* file_;
};

}  // namespace evalkit
