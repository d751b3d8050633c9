// One COCO annotation or detection, appended to columns. readers/coco_records.py is the reference.
#pragma once

#include <array>
#include <limits>

#include "ids.hpp"
#include "json.hpp"

namespace evalkit {

constexpr double kNotGiven = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kNoId = std::numeric_limits<int64_t>::min();

// Which fields are read. All others are only checked to be valid JSON.
struct RecordKind {
    bool truth;
    bool masks;
    bool keypoints;
};

// The JSON text of the segmentations of consecutive records, end to end.
struct SegmentationTexts {
    Column<uint8_t> text;
    Column<int64_t> length;
};

// A column that the kind of record lacks is empty.
struct RecordColumns {
    IdTable image_ids, category_ids;
    Column<int32_t> image, category;  // positions in those tables
    Column<double> box;               // four numbers for each record
    Column<double> score;
    Column<double> area;
    Column<int64_t> id;
    Column<uint8_t> crowd, ignore, difficult;
    Column<double> points;  // the keypoints of all records, end to end
    Column<int64_t> point_count, num_keypoints;
};

class RecordReader {
   public:
    RecordReader(RecordKind kind, RecordColumns& columns, SegmentationTexts& segmentations)
        : kind_(kind), columns_(columns), segmentations_(segmentations) {}

    void read(JsonCursor& json) {
        Record record;
        record.first_point = columns_.points.size();
        json.object([&](std::string_view key) {
            if (!read_field(json, key, record)) json.value();
        });
        require(!record.image.empty() && !record.category.empty());
        require(kind_.truth || !std::isnan(record.score));
        append(record);
    }

   private:
    struct Record {
        std::string_view image, category, segmentation = "null";
        std::array<double, 4> box{kNotGiven, kNotGiven, kNotGiven, kNotGiven};
        double score = kNotGiven, area = kNotGiven;
        int64_t id = kNoId, num_keypoints = -1;
        bool crowd = false, ignore = false, difficult = false;
        size_t first_point = 0;
    };

    // Returns false for a field that is not needed.
    bool read_field(JsonCursor& json, std::string_view key, Record& record) {
        if (key == "image_id") {
            record.image = json.value();
        } else if (key == "category_id") {
            record.category = json.value();
        } else if (key == "bbox") {
            record.box = read_box(json);
        } else if (key == "score" && !kind_.truth) {
            record.score = json.number();
        } else if (key == "segmentation" && kind_.masks) {
            record.segmentation = json.value();
        } else if (key == "keypoints" && kind_.keypoints) {
            columns_.points.resize(record.first_point);  // of a repeated key, the last one counts
            json.array([&] { columns_.points.push_back(json.number()); });
        } else {
            return kind_.truth && read_truth_field(json, key, record);
        }
        return true;
    }

    bool read_truth_field(JsonCursor& json, std::string_view key, Record& record) const {
        if (key == "area") {
            record.area = json.take_word("null") ? kNotGiven : json.number();
        } else if (key == "id") {
            record.id = read_annotation_id(json);
        } else if (key == "iscrowd") {
            record.crowd = read_flag(json);
        } else if (key == "ignore") {
            record.ignore = read_flag(json);
        } else if (key == "difficult") {
            record.difficult = read_flag(json);
        } else if (key == "num_keypoints" && kind_.keypoints) {
            record.num_keypoints = std::clamp<int64_t>(json.integer(), -1, 1);
        } else {
            return false;
        }
        return true;
    }

    static std::array<double, 4> read_box(JsonCursor& json) {
        std::array<double, 4> box{kNotGiven, kNotGiven, kNotGiven, kNotGiven};
        if (json.take_word("null")) return box;
        size_t count = 0;
        json.array([&] {
            require(count < box.size());
            box[count++] = json.number();
        });
        require(count == 0 || count == box.size());
        return box;
    }

    // It only serves warnings about pycocotools, so an id that is no number is none.
    static int64_t read_annotation_id(JsonCursor& json) {
        if (json.peek() == '-' || is_digit(json.peek())) return json.integer();
        json.value();
        return kNoId;
    }

    static bool read_flag(JsonCursor& json) {
        if (json.take_word("false") || json.take_word("null")) return false;
        return json.take_word("true") || json.number() != 0;
    }

    void append(const Record& record) {
        columns_.image.push_back(columns_.image_ids.code(record.image));
        columns_.category.push_back(columns_.category_ids.code(record.category));
        for (const double side : record.box) columns_.box.push_back(side);
        if (kind_.truth) {
            columns_.area.push_back(record.area);
            columns_.id.push_back(record.id);
            columns_.crowd.push_back(record.crowd);
            columns_.ignore.push_back(record.ignore);
            columns_.difficult.push_back(record.difficult);
        } else {
            columns_.score.push_back(record.score);
        }
        if (kind_.keypoints) {
            columns_.point_count.push_back(columns_.points.size() - record.first_point);
            columns_.num_keypoints.push_back(record.num_keypoints);
        }
        if (kind_.masks) {
            append_text(segmentations_.text, record.segmentation);
            segmentations_.length.push_back(record.segmentation.size());
        }
    }

    static void append_text(Column<uint8_t>& column, std::string_view text) {
        const size_t start = column.size();
        column.resize(start + text.size());
        std::memcpy(column.data() + start, text.data(), text.size());
    }

    RecordKind kind_;
    RecordColumns& columns_;
    SegmentationTexts& segmentations_;
};

}  // namespace evalkit
