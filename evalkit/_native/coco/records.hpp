// One COCO annotation or detection, appended to columns.
// formats/coco_records.py is the reference.
#pragma once

#include <array>
#include <limits>

#include "../support/ids.hpp"
#include "json.hpp"

namespace evalkit {

constexpr int64_t kNoId = std::numeric_limits<int64_t>::min();

// Which fields are read. All others are only checked to be valid JSON.
struct RecordKind {
    bool truth;
    bool masks;
    std::string points;  // the key of a list of numbers to read, such as keypoints; or empty
};

// The JSON text of the segmentations of consecutive records. It is copied only from a file that
// will not stay in memory.
struct SegmentationTexts {
    bool is_copied = false;
    Column<uint8_t> copy;
    std::string_view records;  // their whole text
    Column<int64_t> span;      // start and stop in one of those; empty if the record has none
};

// A column that the kind of record lacks is empty.
struct RecordColumns {
    IdTable image_ids, category_ids;
    Column<int64_t> image, category;  // positions in those tables
    Column<double> box;               // four numbers for each record
    Column<double> score;
    Column<double> area;
    Column<int64_t> id;
    Column<uint8_t> crowd, ignore, difficult;
    Column<double> points;  // the keypoints of all records, end to end
    Column<int64_t> point_count, num_keypoints;
};

// Calls visit(pointer to member) for each column of RecordColumns.
template <class Visit>
void for_each_column(const Visit& visit) {
    using C = RecordColumns;
    for (auto member : {&C::image, &C::category, &C::id, &C::point_count, &C::num_keypoints})
        visit(member);
    for (auto member : {&C::box, &C::score, &C::area, &C::points}) visit(member);
    for (auto member : {&C::crowd, &C::ignore, &C::difficult}) visit(member);
}

class RecordReader {
   public:
    RecordReader(RecordKind kind, RecordColumns& columns, SegmentationTexts& segmentations)
        : kind_(kind), columns_(columns), segmentations_(segmentations) {}

    // Makes room for the records in so much text, since growing a column copies it.
    void reserve(size_t bytes) {
        const size_t records = bytes / (kind_.truth || kind_.masks ? 200 : 80);
        columns_.image.reserve(records);
        columns_.category.reserve(records);
        columns_.box.reserve(4 * records);
        (kind_.truth ? columns_.area : columns_.score).reserve(records);
        if (kind_.masks && segmentations_.is_copied) segmentations_.copy.reserve(bytes + bytes / 8);
    }

    void read(JsonCursor& json) {
        Record record;
        record.first_point = columns_.points.size();
        json.expect('{');
        for (size_t n = 0;; ++n) {
            const bool is_as_before = n < layout_.size() && json.take_text(layout_[n].lead);
            if (!is_as_before && !learn_key(json, n)) break;
            read_field(json, layout_[n].field, record);
        }
        require(!record.image.empty() && !record.category.empty());
        require(kind_.truth || !std::isnan(record.score));
        append(record);
    }

   private:
    struct Record {
        std::string_view image, category, segmentation;
        std::array<double, 4> box{kNoValue, kNoValue, kNoValue, kNoValue};
        double score = kNoValue, area = kNoValue;
        int64_t id = kNoId, num_keypoints = -1;
        bool crowd = false, ignore = false, difficult = false;
        size_t first_point = 0;
    };

    enum class Field {
        kImage,
        kCategory,
        kBox,
        kScore,
        kSegmentation,
        kKeypoints,
        kArea,
        kId,
        kCrowd,
        kIgnore,
        kDifficult,
        kNumKeypoints,
        kUnused
    };

    // A field of the last record. Most records are laid out like the one before them.
    struct Key {
        std::string_view lead;  // all the text between the previous value and this field's
        Field field;
    };

    // Reads the record's nth key into the layout. Returns false at the end of the record.
    bool learn_key(JsonCursor& json, size_t n) {
        const char* begin = json.position();
        if (json.take('}')) return false;
        if (n > 0) json.expect(',');
        const Field field = field_named(json.key());
        json.peek();
        if (n == layout_.size()) layout_.emplace_back();
        layout_[n] = {json.since(begin), field};
        return true;
    }

    EVALKIT_OUT_OF_LINE Field field_named(std::string_view key) const {
        if (key == "image_id") return Field::kImage;
        if (key == "category_id") return Field::kCategory;
        if (key == "bbox") return Field::kBox;
        if (key == "segmentation" && kind_.masks) return Field::kSegmentation;
        if (!kind_.points.empty() && key == kind_.points) return Field::kKeypoints;
        if (!kind_.truth) return key == "score" ? Field::kScore : Field::kUnused;
        if (key == "area") return Field::kArea;
        if (key == "id") return Field::kId;
        if (key == "iscrowd") return Field::kCrowd;
        if (key == "ignore") return Field::kIgnore;
        if (key == "difficult") return Field::kDifficult;
        if (key == "num_keypoints" && kind_.points == "keypoints") return Field::kNumKeypoints;
        return Field::kUnused;
    }

    // Of a repeated key, the last one counts.
    void read_field(JsonCursor& json, Field field, Record& record) {
        switch (field) {
            case Field::kImage: record.image = json.value(); break;
            case Field::kCategory: record.category = json.value(); break;
            case Field::kBox: read_box(json, record.box); break;
            case Field::kScore: record.score = json.number(); break;
            case Field::kSegmentation: record.segmentation = json.value(); break;
            case Field::kKeypoints:
                columns_.points.resize(record.first_point);
                json.array([&] { columns_.points.push_back(json.number()); });
                break;
            case Field::kArea:
                record.area = json.take_word("null") ? kNoValue : json.number();
                break;
            case Field::kId: record.id = read_annotation_id(json); break;
            case Field::kCrowd: record.crowd = read_flag(json); break;
            case Field::kIgnore: record.ignore = read_flag(json); break;
            case Field::kDifficult: record.difficult = read_flag(json); break;
            case Field::kNumKeypoints:
                record.num_keypoints = std::clamp<int64_t>(json.integer(), -1, 1);
                break;
            case Field::kUnused: json.value(); break;
        }
    }

    static void read_box(JsonCursor& json, std::array<double, 4>& box) {
        box.fill(kNoValue);
        if (json.take_word("null")) return;
        size_t count = 0;
        json.array([&] {
            require(count < box.size());
            box[count++] = json.number();
        });
        require(count == 0 || count == box.size());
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
        if (!kind_.points.empty()) {
            columns_.point_count.push_back(columns_.points.size() - record.first_point);
            columns_.num_keypoints.push_back(record.num_keypoints);
        }
        if (kind_.masks) append_segmentation(record.segmentation);
    }

    void append_segmentation(std::string_view text) {
        Column<uint8_t>& copy = segmentations_.copy;
        size_t start = copy.size();
        if (!text.empty() && segmentations_.is_copied) {
            copy.resize(start + text.size());
            std::memcpy(copy.data() + start, text.data(), text.size());
        } else if (!text.empty()) {
            start = static_cast<size_t>(text.data() - segmentations_.records.data());
        }
        segmentations_.span.push_back(start);
        segmentations_.span.push_back(start + text.size());
    }

    RecordKind kind_;
    RecordColumns& columns_;
    SegmentationTexts& segmentations_;
    std::vector<Key> layout_;
};

}  // namespace evalkit
