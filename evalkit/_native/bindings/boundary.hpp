// The boundary with Python: checked views of its arrays, columns handed over to it, and the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

#include "../support/workers.hpp"

namespace evalkit {

namespace py = pybind11;
using namespace pybind11::literals;

// An argument of another layout is copied. One of another dtype is cast if that loses nothing, and
// otherwise raises TypeError.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

constexpr size_t kAnyLength = std::numeric_limits<size_t>::max();
constexpr size_t kMostRows = std::numeric_limits<int32_t>::max();

inline void check(bool holds, const char* name, const char* problem) {
    if (!holds) throw py::value_error(std::string(name) + " " + problem);
}

template <class T>
View<T> checked_view(const Array<T>& array, const char* name, std::initializer_list<size_t> shape) {
    check(static_cast<size_t>(array.ndim()) == shape.size(), name, "has the wrong number of axes");
    py::ssize_t axis = 0;
    for (const size_t due : shape) {
        const auto length = static_cast<size_t>(array.shape(axis++));
        check(due == kAnyLength ? length <= kMostRows : length == due, name, "has the wrong shape");
    }
    check(reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0, name, "is not aligned");
    return {array.data(), static_cast<size_t>(array.size())};
}

// A vector of positions in something with `bound` elements.
inline View<int64_t> checked_indices(const Array<int64_t>& array, const char* name, size_t length,
                                     size_t bound) {
    const View<int64_t> indices = checked_view(array, name, {length});
    // A sign bit shows an index that is negative or too large. This loop has no branch.
    uint64_t signs = 0;
    for (const int64_t index : indices)
        signs |= static_cast<uint64_t>(index) | (bound - 1 - static_cast<uint64_t>(index));
    check(signs >> 63 == 0, name, "is out of range");
    return indices;
}

// Keeps a bytes-like object alive and in place. Destroy it only while holding the GIL.
class HeldBytes {
   public:
    explicit HeldBytes(const py::buffer& buffer, bool writable = false)
        : info_(buffer.request(writable)) {
        const bool is_flat = info_.ndim == 1 && (info_.strides[0] == 1 || info_.size < 2);
        check(is_flat && info_.itemsize == 1, "a buffer", "must hold contiguous bytes");
    }

    size_t size() const { return static_cast<size_t>(info_.size); }
    std::string_view text() const { return {static_cast<const char*>(info_.ptr), size()}; }
    Span<uint8_t> bytes() const { return {static_cast<uint8_t*>(info_.ptr), size()}; }

   private:
    py::buffer_info info_;
};

// The column as a NumPy array, without a copy. With a `width`, it has two axes.
template <class T>
py::array to_numpy(Column<T>&& column, size_t width = 0,
                   const py::dtype& dtype = py::dtype::of<T>()) {
    auto owned = std::make_unique<Column<T>>(std::move(column));
    const py::capsule owner(owned.get(), [](void* data) { delete static_cast<Column<T>*>(data); });
    const Column<T>& values = *owned.release();
    const auto shape = width ? std::vector<size_t>{values.size() / width, width}
                             : std::vector<size_t>{values.size()};
    return py::array(dtype, shape, values.data(), owner);
}

inline py::array to_booleans(Column<uint8_t>&& flags) {
    return to_numpy(std::move(flags), 0, py::dtype::of<bool>());
}

// Releases the GIL for as long as it lives.
class ReleasedGil {
   public:
    ReleasedGil() : state_(PyEval_SaveThread()) {}
    ReleasedGil(const ReleasedGil&) = delete;
    ~ReleasedGil() { take_back(); }

    // Runs Python's signal handlers, and throws what they raise.
    void check_signals() {
        take_back();
        std::exception_ptr raised;
        if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(py::error_already_set());
        state_ = PyEval_SaveThread();
        if (raised) std::rethrow_exception(raised);
    }

   private:
    // While Python exits, it ends a daemon thread that asks for the GIL by unwinding its stack,
    // which would abort the process here. So such a thread sleeps, as it does from Python 3.14 on.
    void take_back() {
        try {
            PyEval_RestoreThread(state_);
        } catch (...) {
            for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
        }
    }

    PyThreadState* state_;
};

// Returns work(workers), computed without the GIL. A signal such as Ctrl-C stops it between tasks.
template <class Work>
auto without_gil(size_t threads, const Work& work) {
    using Clock = std::chrono::steady_clock;
    auto last_check = Clock::now();
    ReleasedGil gil;
    const Workers workers(threads, [&] {
        if (Clock::now() - last_check < std::chrono::milliseconds(100)) return;
        gil.check_signals();
        last_check = Clock::now();
    });
    return work(workers);
}

void bind_coco(py::module_& module);
void bind_detection(py::module_& module);
void bind_label_maps(py::module_& module);
void bind_classification(py::module_& module);
void bind_anomaly(py::module_& module);
void bind_files(py::module_& module);

}  // namespace evalkit
