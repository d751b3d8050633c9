// Reading folders of small files, and the words on their lines.
#include "../files/image_headers.hpp"
#include "../files/lines.hpp"
#include "boundary.hpp"

namespace evalkit {
namespace {

constexpr size_t kFilesAtOnce = 32;

py::list read_files(const std::vector<std::string>& paths, size_t threads) {
    std::vector<std::optional<std::string>> contents(paths.size());
    without_gil(threads, [&](const Workers& workers) {
        workers.for_blocks(paths.size(), kFilesAtOnce, [&](size_t begin, size_t end) {
            for (size_t n = begin; n < end; ++n) contents[n] = OpenFile(paths[n]).whole();
        });
    });
    py::list result;
    for (const auto& content : contents)
        result.append(content ? py::object(py::bytes(*content)) : py::none());
    return result;
}

py::array image_sizes(const std::vector<std::string>& paths, size_t threads) {
    Column<int64_t> sides(2 * paths.size());
    without_gil(threads, [&](const Workers& workers) {
        workers.for_blocks(paths.size(), kFilesAtOnce, [&](size_t begin, size_t end) {
            for (size_t n = begin; n < end; ++n) {
                const ImageSize size = image_size(paths[n]);
                sides[2 * n] = size.width;
                sides[2 * n + 1] = size.height;
            }
        });
    });
    return to_numpy(std::move(sides), 2);
}

py::object split(const py::buffer& text, char separator, size_t piece_bytes, size_t threads) {
    check(piece_bytes > 0, "piece_bytes", "must be positive");
    const HeldBytes held(text);
    std::optional<SplitLines> lines = without_gil(threads, [&](const Workers& workers) {
        return split_lines(held.text(), separator, piece_bytes, workers);
    });
    if (!lines) return py::none();
    return py::make_tuple(to_numpy(std::move(lines->line_start)),
                          to_numpy(std::move(lines->word_count)), to_numpy(std::move(lines->value)),
                          to_numpy(std::move(lines->kind)));
}

py::tuple phrases(const py::buffer& text, char separator, const Array<int64_t>& line_start,
                  const Array<int64_t>& first, const Array<int64_t>& stop, size_t threads) {
    const HeldBytes held(text);
    const auto starts = checked_indices(line_start, "line_start", kAnyLength, held.size());
    const auto firsts = checked_view(first, "first", {starts.size()});
    const auto stops = checked_view(stop, "stop", {starts.size()});
    Phrases result = without_gil(threads, [&](const Workers& workers) {
        return find_phrases(held.text(), separator, starts, firsts, stops, workers);
    });
    py::list distinct;
    for (const std::string& phrase : result.distinct.texts()) distinct.append(py::bytes(phrase));
    return py::make_tuple(distinct, to_numpy(std::move(result.code)));
}

}  // namespace

void bind_files(py::module_& module) {
    module.def("read_files", &read_files, "paths"_a, "threads"_a);
    module.def("image_sizes", &image_sizes, "paths"_a, "threads"_a);
    module.def("split_lines", &split, "text"_a, "separator"_a, "piece_bytes"_a, "threads"_a);
    module.def("find_phrases", &phrases, "text"_a, "separator"_a, "line_start"_a, "first"_a,
               "stop"_a, "threads"_a);
}

}  // namespace evalkit
