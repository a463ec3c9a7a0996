// Keeps a mapped file from filling this process's memory while it is read from start to end.
#pragma once

#include <sys/mman.h>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {

/// Only for bytes that a file backs: touching a page that was given back reads it again.
class PageReturn {
public:
    /// A default one gives nothing back.
    PageReturn() = default;
    explicit PageReturn(Bytes mapped) : mapped_{mapped} {}

    /// Gives back the pages well before this position.
    void advance_to(std::size_t position) {
        for (; position <= mapped_.size() && position >= returned_ + 3 * step; returned_ += step) {
            const std::byte* const start = mapped_.data() + returned_;
            const std::size_t to_boundary = step - reinterpret_cast<std::uintptr_t>(start) % step;
            madvise(const_cast<std::byte*>(start + to_boundary), step, MADV_DONTNEED);
        }
    }

    static constexpr std::size_t step = std::size_t{2} << 20;

private:
    Bytes mapped_;
    std::size_t returned_ = 0;
};

}  // namespace mpiprof
