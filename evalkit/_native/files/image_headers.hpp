// The size at which a JPEG or PNG picture is shown, from its header. Pillow reads all others.
#pragma once

#include <string_view>

#include "reading.hpp"

namespace evalkit {

struct ImageSize {
    int64_t width = 0, height = 0;  // 0 for a file that was declined
};

// An unsigned number of `count` bytes. It is 0 if they do not all lie within `bytes`.
inline uint32_t number_at(std::string_view bytes, size_t offset, size_t count, bool big_endian) {
    if (offset > bytes.size() || count > bytes.size() - offset) return 0;
    uint32_t number = 0;
    for (size_t n = 0; n < count; ++n) {
        const char byte = bytes[offset + (big_endian ? n : count - 1 - n)];
        number = number << 8 | static_cast<uint8_t>(byte);
    }
    return number;
}

// The orientation in EXIF's first directory: 1 to 8, or 0 if it has none, or -1 if it is odd.
inline int exif_orientation(std::string_view tiff) {
    constexpr uint32_t kOrientationTag = 0x0112, kShortType = 3;
    constexpr size_t kEntryBytes = 12;
    const bool big_endian = tiff.substr(0, 2) == "MM";
    const auto number = [&](size_t offset, size_t count) {
        return number_at(tiff, offset, count, big_endian);
    };
    if ((!big_endian && tiff.substr(0, 2) != "II") || number(2, 2) != 42) return -1;
    const size_t directory = number(4, 4);
    const size_t entries = number(directory, 2);
    if (directory + 2 + entries * kEntryBytes > tiff.size()) return -1;
    int orientation = 0;
    for (size_t n = 0; n < entries; ++n) {
        const size_t entry = directory + 2 + n * kEntryBytes;
        if (number(entry, 2) != kOrientationTag) continue;
        if (number(entry + 2, 2) != kShortType || number(entry + 4, 4) != 1) return -1;
        orientation = static_cast<int>(number(entry + 8, 2));
    }
    return orientation <= 8 ? orientation : -1;
}

// From the segments that come after the first marker and before the compressed data.
inline ImageSize jpeg_size(OpenFile& file) {
    constexpr uint32_t kFirstFrame = 0xffc0, kLastFrame = 0xffc2;  // baseline to progressive
    constexpr uint32_t kMetadata = 0xffe1, kScan = 0xffda;
    constexpr std::string_view kExif("Exif\0\0", 6);
    ImageSize size;
    int orientation = 0;
    bool has_exif = false, has_other_metadata = false;
    for (;;) {
        const std::string start = file.take(4);
        const uint32_t marker = number_at(start, 0, 2, true);
        const uint32_t length = number_at(start, 2, 2, true);
        if (marker == kScan) break;
        if (marker < kFirstFrame || marker == 0xffff || length < 2) return {};
        if (marker <= kLastFrame) {
            const std::string frame = file.take(length - 2);
            size = {number_at(frame, 3, 2, true), number_at(frame, 1, 2, true)};
        } else if (marker == kMetadata) {
            const std::string metadata = file.take(length - 2);
            if (std::string_view(metadata).substr(0, kExif.size()) != kExif) {
                has_other_metadata = true;
                continue;
            }
            if (std::exchange(has_exif, true)) return {};
            orientation = exif_orientation(std::string_view(metadata).substr(kExif.size()));
        } else if (!file.skip(length - 2)) {
            return {};
        }
    }
    // Pillow takes an orientation from XMP where EXIF has none.
    if (orientation < 0 || (has_exif && orientation == 0 && has_other_metadata)) return {};
    return orientation >= 5 ? ImageSize{size.height, size.width} : size;
}

// From the chunks that come after the signature and before the pixels.
inline ImageSize png_size(OpenFile& file) {
    constexpr size_t kChecksumBytes = 4, kHeaderBytes = 13;
    const std::string header = file.take(8 + kHeaderBytes + kChecksumBytes);
    if (header.size() < 8 || header.compare(4, 4, "IHDR") != 0) return {};
    for (;;) {
        const std::string start = file.take(8);
        if (start.size() < 8) return {};
        const std::string kind = start.substr(4);
        const size_t length = number_at(start, 0, 4, true);
        if (kind == "IDAT") return {number_at(header, 8, 4, true), number_at(header, 12, 4, true)};
        const std::string keyword = file.take(std::min<size_t>(length, 4));
        if (kind == "eXIf" || keyword == "exif" || length >> 30 != 0) return {};
        if (!file.skip(length - keyword.size() + kChecksumBytes)) return {};
    }
}

inline ImageSize image_size(const std::string& path) {
    OpenFile file(path);
    const std::string start = file.take(2);
    if (start == "\xff\xd8") return jpeg_size(file);
    if (start + file.take(6) == "\x89PNG\r\n\x1a\n") return png_size(file);
    return {};
}

}  // namespace evalkit
