// Reading COCO files and their segmentations.
#include <future>

#include "../coco/scan.hpp"
#include "../masks/segmentations.hpp"
#include "boundary.hpp"

namespace evalkit {
namespace {

// A scan on its own thread, so that Python can import NumPy meanwhile. Until Python waits for it,
// it leaves Python a core.
class BackgroundScan {
   public:
    BackgroundScan(const py::buffer& content, bool is_mapped, RecordKind kind, size_t piece_bytes,
                   size_t threads, const BackgroundScan* after)
        : source_(content),
          content_(content),
          threads_(threads),
          scanner_(content_.text(), is_mapped, kind, piece_bytes),
          workers_(threads - 1, [this] { require(!cancelled_); }) {
        const auto run = [this, earlier = after ? after->done_ : std::shared_future<void>()] {
            try {
                while (earlier.valid() && !is_awaited_ && !is_ready(earlier, 0.002)) {
                    workers_.check_interrupt();
                }
                result_ = scanner_.scan(workers_);
            } catch (const OddInput&) {
                // No result stands for that.
            }
        };
        try {
            done_ = std::async(std::launch::async, run).share();
        } catch (const std::system_error&) {  // no thread can be started
            done_ = std::async(std::launch::deferred, run).share();
        }
    }

    ~BackgroundScan() {
        cancelled_ = true;
        done_.wait();
    }

    size_t bytes_scanned() const { return scanner_.bytes_scanned(); }

    bool wait(double seconds) {
        is_awaited_ = true;
        workers_.set_threads(threads_);
        const ReleasedGil released;
        return is_ready(done_, seconds);
    }

    py::object take_columns() {
        is_awaited_ = true;
        without_gil(1, [this](const Workers&) { done_.get(); });
        if (!result_) return py::none();
        CocoColumns file = *std::exchange(result_, std::nullopt);
        RecordColumns& records = file.records;
        py::list segmentations;
        for (SegmentationTexts& chunk : file.segmentations) {
            const py::object text =
                chunk.is_copied ? to_numpy(std::move(chunk.copy)) : view_of(chunk.records);
            segmentations.append(py::make_tuple(text, to_numpy(std::move(chunk.span), 2)));
        }
        const py::dict columns("image_ids"_a = json_list(records.image_ids),
                               "category_ids"_a = json_list(records.category_ids),
                               "image"_a = to_numpy(std::move(records.image)),
                               "category"_a = to_numpy(std::move(records.category)),
                               "box"_a = to_numpy(std::move(records.box), 4),
                               "score"_a = to_numpy(std::move(records.score)),
                               "area"_a = to_numpy(std::move(records.area)),
                               "id"_a = to_numpy(std::move(records.id)),
                               "iscrowd"_a = to_booleans(std::move(records.crowd)),
                               "ignore"_a = to_booleans(std::move(records.ignore)),
                               "difficult"_a = to_booleans(std::move(records.difficult)),
                               "points"_a = to_numpy(std::move(records.points)),
                               "point_count"_a = to_numpy(std::move(records.point_count)),
                               "num_keypoints"_a = to_numpy(std::move(records.num_keypoints)),
                               "segmentations"_a = segmentations);
        return py::make_tuple(columns, py::bytes(file.images), py::bytes(file.categories));
    }

   private:
    static bool is_ready(const std::shared_future<void>& future, double seconds) {
        return future.wait_for(std::chrono::duration<double>(seconds)) !=
               std::future_status::timeout;
    }

    // A part of the content, as an array that keeps it alive.
    py::array view_of(std::string_view part) const {
        const auto from_buffer = py::module_::import("numpy").attr("frombuffer");
        return from_buffer(source_, "uint8", part.size(), part.data() - content_.text().data());
    }

    static py::bytes json_list(const IdTable& ids) {
        std::string list = "[";
        for (const std::string& text : ids.texts())
            list.append(list.size() > 1 ? "," : "").append(text);
        return list + "]";
    }

    py::buffer source_;
    HeldBytes content_;
    size_t threads_;
    std::atomic<bool> cancelled_{false}, is_awaited_{false};
    CocoScanner scanner_;
    Workers workers_;
    std::optional<CocoColumns> result_;
    std::shared_future<void> done_;
};

std::unique_ptr<BackgroundScan> start_scan(const py::buffer& content, bool truth,
                                           const std::string& shape, size_t piece_bytes,
                                           size_t threads, const BackgroundScan* after) {
    const bool has_points =
        shape == "keypoints" || shape == "poly" || shape == "rbox" || shape == "obb";
    check(has_points || shape == "boxes" || shape == "masks", "shape", "is unknown");
    check(piece_bytes > 0 && threads > 0, "piece_bytes and threads", "must be positive");
    const bool is_mapped = py::isinstance(content, py::module_::import("mmap").attr("mmap")) &&
                           content.request().readonly;
    const RecordKind kind{truth, shape == "masks", has_points ? shape : ""};
    return std::make_unique<BackgroundScan>(content, is_mapped, kind, piece_bytes, threads, after);
}

// The columns of data/masks.py, and what became of each row.
struct MaskTable {
    explicit MaskTable(size_t rows)
        : span(3 * rows), size(2 * rows), area(rows), bounds(4 * rows), absent(rows), odd(rows) {}

    void set(size_t row, const Mask& mask, size_t chunk, size_t offset) {
        const auto put = [row](auto& column, auto... values) {
            auto* cell = &column[row * sizeof...(values)];
            ((*cell++ = static_cast<std::decay_t<decltype(*cell)>>(values)), ...);
        };
        const MaskMeasures& measures = mask.measures;
        put(span, chunk, offset + mask.start, offset + mask.stop);
        put(size, mask.height, mask.width);
        put(area, measures.area);
        put(bounds, measures.left, measures.top, measures.right, measures.bottom);
    }

    Column<int64_t> span;
    Column<int32_t> size, area, bounds;
    Column<uint8_t> absent, odd;
};

py::dict read_masks(const std::vector<py::buffer>& texts, const std::vector<Array<int64_t>>& spans,
                    const Array<int64_t>& image_size, double farthest, double longest_outline,
                    int64_t longest_side, size_t threads) {
    check(texts.size() == spans.size(), "spans", "needs an array for each text");
    check(farthest * static_cast<double>(longest_side) < 1e8, "farthest", "is too far to draw");
    std::vector<HeldBytes> chunks(texts.begin(), texts.end());
    std::vector<View<int64_t>> span;
    std::vector<size_t> first_row{0};
    for (const Array<int64_t>& array : spans) {
        span.push_back(checked_view(array, "spans", {kAnyLength, 2}));
        first_row.push_back(first_row.back() + span.back().size() / 2);
    }
    const View<int64_t> size = checked_view(image_size, "image_size", {first_row.back(), 2});

    MaskTable table(first_row.back());
    std::vector<Column<uint8_t>> encodings(chunks.size());
    const auto read_chunk = [&](size_t chunk) {
        SegmentationReader reader({farthest, longest_outline, longest_side});
        for (size_t row = first_row[chunk]; row < first_row[chunk + 1]; ++row) {
            const int64_t* ends = &span[chunk][2 * (row - first_row[chunk])];
            const auto offset = static_cast<size_t>(ends[0]);
            const std::string_view text =
                chunks[chunk].text().substr(offset, static_cast<size_t>(ends[1]) - offset);
            Mask mask;
            table.absent[row] = text.empty() || text == "null";
            table.odd[row] = false;
            try {
                if (size[2 * row] >= 0 && !table.absent[row])
                    mask = reader.read(text, size[2 * row], size[2 * row + 1]);
            } catch (const OddInput&) {
                table.odd[row] = true;
            }
            table.set(row, mask, mask.is_in_text ? chunk : chunks.size() + chunk,
                      mask.is_in_text ? offset : 0);
        }
        encodings[chunk] = std::move(reader.encodings);
    };
    without_gil(threads,
                [&](const Workers& workers) { workers.for_each(chunks.size(), read_chunk); });

    py::list all_chunks = py::cast(texts);
    for (Column<uint8_t>& text : encodings) all_chunks.append(to_numpy(std::move(text)));
    return py::dict("chunks"_a = all_chunks, "span"_a = to_numpy(std::move(table.span), 3),
                    "size"_a = to_numpy(std::move(table.size), 2),
                    "area"_a = to_numpy(std::move(table.area)),
                    "bounds"_a = to_numpy(std::move(table.bounds), 4),
                    "absent"_a = to_booleans(std::move(table.absent)),
                    "odd"_a = to_booleans(std::move(table.odd)));
}

}  // namespace

void bind_coco(py::module_& module) {
    py::class_<BackgroundScan>(module, "CocoScan")
        .def(py::init(&start_scan), "content"_a, py::kw_only(), "truth"_a, "shape"_a,
             "piece_bytes"_a, "threads"_a, "after"_a)
        .def("bytes_scanned", &BackgroundScan::bytes_scanned)
        .def("wait", &BackgroundScan::wait, "seconds"_a)
        .def("take_columns", &BackgroundScan::take_columns);
    module.def("read_masks", &read_masks, "texts"_a, "spans"_a, "image_size"_a, py::kw_only(),
               "farthest"_a, "longest_outline"_a, "longest_side"_a, "threads"_a);
}

}  // namespace evalkit
