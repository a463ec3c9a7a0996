#include "wrappers/gperftools/tables.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "wrappers/gperftools/imports.hpp"

namespace mpiprof {
namespace {

struct alignas(16) TableHeader {
    std::size_t size;
};

/// The next part takes them over: the page faults of fresh ones are most of what a part costs.
constinit std::array<std::atomic<TableHeader*>, 2> spare_tables{};

void release_table(void* table) {
    if (table == nullptr) return;
    TableHeader* const header = static_cast<TableHeader*>(table) - 1;
    for (std::atomic<TableHeader*>& spare : spare_tables) {
        TableHeader* none = nullptr;
        if (spare.compare_exchange_strong(none, header)) return;
    }
    munmap(header, sizeof *header + header->size);
}

void* allocate_table(std::size_t size) {
    for (std::atomic<TableHeader*>& spare : spare_tables) {
        TableHeader* const header = spare.exchange(nullptr);
        if (header == nullptr) continue;
        if (header->size == size) return header + 1;
        release_table(header + 1);
    }
    void* const pages =
        mmap(nullptr, sizeof(TableHeader) + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) std::abort();  // as the uncaught bad_alloc would
    auto* const header = static_cast<TableHeader*>(pages);
    header->size = size;
    return header + 1;
}

}  // namespace

void keep_tables_off_the_heap(void* libprofiler) {
    redirect_import(libprofiler, "_Znam", reinterpret_cast<void*>(&allocate_table));
    redirect_import(libprofiler, "_ZdaPv", reinterpret_cast<void*>(&release_table));
    redirect_import(libprofiler, "_ZdaPvm", reinterpret_cast<void*>(&release_table));
}

}  // namespace mpiprof
