// The two array types of the kernels: a view of memory that Python owns, and an owned column.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#include "memory.hpp"
#include "words.hpp"

namespace evalkit {

using std::int32_t;
using std::int64_t;
using std::size_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

// A position in an array. The bindings refuse arrays that are too long for it.
using Row = uint32_t;

template <class T>
class Span {
   public:
    Span() = default;
    Span(T* data, size_t size) : data_(data), size_(size) {}

    T* data() const { return data_; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    T& operator[](size_t index) const { return data_[index]; }

   private:
    T* data_ = nullptr;
    size_t size_ = 0;
};

template <class T>
using View = Span<const T>;

// Like numpy.empty, it leaves new elements uninitialised, so that they are written only once.
template <class T>
struct ColumnAllocator {
    using value_type = T;

    ColumnAllocator() = default;
    template <class U>
    ColumnAllocator(const ColumnAllocator<U>&) {}

    T* allocate(size_t count) { return static_cast<T*>(allocate_bytes(count * sizeof(T))); }
    void deallocate(T* data, size_t count) { free_bytes(data, count * sizeof(T)); }

    template <class U>
    void construct(U* place) {
        ::new (static_cast<void*>(place)) U;
    }
    template <class U, class Value>
    void construct(U* place, Value&& value) {
        ::new (static_cast<void*>(place)) U(std::forward<Value>(value));
    }

    bool operator==(const ColumnAllocator&) const { return true; }
    bool operator!=(const ColumnAllocator&) const { return false; }
};

template <class T>
using Column = std::vector<T, ColumnAllocator<T>>;

}  // namespace evalkit
