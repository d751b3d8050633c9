// Hints to the operating system about large blocks of memory. They change no result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace evalkit {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

// As NumPy does, it asks for huge pages: a fault for each small page costs more than filling it.
inline void* allocate_bytes(std::size_t size) {
    if (size < kHugePage) return ::operator new(size);
    void* data = ::operator new(size, std::align_val_t{kHugePage});
#if defined(__linux__) && defined(MADV_HUGEPAGE)
    madvise(data, size, MADV_HUGEPAGE);
#endif
    return data;
}

inline void free_bytes(void* data, std::size_t size) {
    if (size < kHugePage) return ::operator delete(data);
    ::operator delete(data, std::align_val_t{kHugePage});
}

// Takes the pages of a read-only mapped file out of the process's memory. They come back if they
// are read again. Any other memory would lose its content.
inline void release_mapped_pages([[maybe_unused]] const char* begin,
                                 [[maybe_unused]] const char* end) {
#if defined(__linux__)
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    const auto first = reinterpret_cast<std::uintptr_t>(begin) / page * page;
    madvise(reinterpret_cast<void*>(first), reinterpret_cast<std::uintptr_t>(end) - first,
            MADV_DONTNEED);
#endif
}

}  // namespace evalkit
