// A report's tables are tens of megabytes that are written once. Faulting them in by small pages takes as
// long as filling them, and most systems give huge pages only on request.
#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <new>

#ifndef __SANITIZE_ADDRESS__

namespace {

constexpr std::size_t huge_page_size = std::size_t{2} << 20;

void* allocate_block(std::size_t size) {
    if (size < huge_page_size) return std::malloc(size != 0 ? size : 1);
    void* block = nullptr;
    if (posix_memalign(&block, huge_page_size, size) != 0) return nullptr;
    madvise(block, size, MADV_HUGEPAGE);
    return block;
}

}  // namespace

void* operator new(std::size_t size) {
    void* const block = allocate_block(size);
    if (block == nullptr) throw std::bad_alloc{};
    return block;
}

void operator delete(void* block) noexcept {
    std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept {
    std::free(block);
}

#endif
