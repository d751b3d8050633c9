// Decoding and counting label maps. Each call handles one image, and Python runs them on threads.
#include "../label_maps/counting.hpp"
#include "../label_maps/png.hpp"
#include "boundary.hpp"

namespace evalkit {
namespace {

bool unfilter(const py::buffer& rows, size_t width) {
    const HeldBytes held(rows, /*writable=*/true);
    check(width < held.size() && held.size() % (width + 1) == 0, "rows", "is not whole rows");
    const ReleasedGil released;
    return unfilter_png(held.bytes(), width);
}

template <class Label>
LabelMap<Label> checked_map(const py::array& map, const char* name) {
    constexpr auto kBytes = static_cast<py::ssize_t>(sizeof(Label));
    check(py::isinstance<py::array_t<Label>>(map), name, "has the wrong dtype");
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(map.data()) % sizeof(Label) == 0;
    check(is_aligned && (map.shape(0) < 2 || map.strides(0) % kBytes == 0), name, "is not aligned");
    check(map.shape(1) < 2 || map.strides(1) == kBytes, name, "needs contiguous rows");
    return {static_cast<const Label*>(map.data()), map.strides(0) / kBytes};
}

template <class Label>
PixelCounts count_as(const py::array& truth, const py::array& predicted) {
    const auto a = checked_map<Label>(truth, "truth"),
               b = checked_map<Label>(predicted, "predicted");
    const auto height = static_cast<size_t>(truth.shape(0)),
               width = static_cast<size_t>(truth.shape(1));
    const ReleasedGil released;
    return count_pixels(a, b, height, width);
}

py::tuple count(const py::array& truth, const py::array& predicted) {
    check(truth.ndim() == 2 && predicted.ndim() == 2, "a label map", "has two axes");
    check(std::equal(truth.shape(), truth.shape() + 2, predicted.shape()), "predicted",
          "has another shape");
    PixelCounts counts = truth.itemsize() == 1   ? count_as<uint8_t>(truth, predicted)
                         : truth.itemsize() == 4 ? count_as<int32_t>(truth, predicted)
                                                 : count_as<int64_t>(truth, predicted);
    return py::make_tuple(to_numpy(std::move(counts.cells), 3),
                          to_numpy(std::move(counts.run_start)),
                          to_numpy(std::move(counts.run_value)));
}

}  // namespace

void bind_label_maps(py::module_& module) {
    module.def("unfilter_png", &unfilter, "rows"_a, "width"_a);
    module.def("count_pixels", &count, "truth"_a, "predicted"_a);
}

}  // namespace evalkit
