#include "launcher/commands/huge_pages.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

constexpr std::size_t huge_page_size = std::size_t{2} << 20;

}  // namespace

void mpiprof::grow_heap_by_huge_pages() {
    constexpr int room = 32 << 20;
    mallopt(M_MMAP_THRESHOLD, huge_page_size);
    mallopt(M_TRIM_THRESHOLD, 2 * room);
    mallopt(M_TOP_PAD, room);
    char* const old_end = static_cast<char*>(sbrk(0));
    void* volatile block = std::malloc(huge_page_size / 2);  // makes the heap grow, by that room too
    std::free(block);
    char* const start = old_end + -reinterpret_cast<std::uintptr_t>(old_end) % huge_page_size;
    char* const end = static_cast<char*>(sbrk(0));
    if (start < end) madvise(start, static_cast<std::size_t>(end - start), MADV_HUGEPAGE);
}

#ifndef __SANITIZE_ADDRESS__

void* operator new(std::size_t size) {
    void* block = nullptr;
    if (size < huge_page_size) {
        block = std::malloc(size != 0 ? size : 1);
    } else if (posix_memalign(&block, huge_page_size, size) == 0) {
        madvise(block, size, MADV_HUGEPAGE);
    }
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
