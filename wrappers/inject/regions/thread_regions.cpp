// Takes the calls of regions.h, and gives each thread that begins a region its own stack of them.
#include <unistd.h>

#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/regions/region_stack.hpp"
#include "wrappers/inject/regions/regions.h"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/threads.hpp"

namespace mpiprof {
namespace {

constinit Interposed<std::size_t(int, char*, std::size_t)> next_confstr{"confstr"};
constinit std::atomic<bool> has_block = false;
constinit std::atomic<RegionBlock*> mapped_regions = nullptr;
constinit thread_local RegionStack* own_regions = nullptr;

void release_stack() {
    if (own_regions == nullptr) return;
    own_regions->finish();
    system_call(SYS_munmap, std::exchange(own_regions, nullptr), sizeof(RegionStack));
}

void restart_stack_in_child() {
    if (own_regions != nullptr) own_regions->restart_in_child();
}

/// The block is large, and most programs mark no region. So it is mapped at the first one.
RegionBlock* block_of_regions() {
    if (mapped_regions == nullptr && has_block) {
        auto* const block = map_shared_block<RegionBlock>();
        RegionBlock* first = nullptr;
        if (block == nullptr) has_block = false;
        if (!mapped_regions.compare_exchange_strong(first, block)) unmap_shared_block(block);
    }
    return mapped_regions;
}

/// Null under a tool that measures no regions. It is off the heap, since the region may be inside the
/// allocator.
RegionStack* this_threads_stack() {
    if (own_regions != nullptr) return own_regions;
    RegionBlock* const region_block = block_of_regions();
    if (region_block == nullptr) return nullptr;
    own_regions = map_pages<RegionStack>();
    if (own_regions == nullptr) {
        region_block->overflowed = true;
        return nullptr;
    }
    expect_thread_end();
    own_regions->start(*region_block);
    return own_regions;
}

}  // namespace

void start_regions() {
    next_confstr.find();
    start_pausing();
    has_block = is_offered<RegionBlock>();
    add_hooks({.thread_ends = release_stack, .forked = restart_stack_in_child});
}

MPIPROF_INTERPOSER std::size_t confstr(int name, char* text, std::size_t size) noexcept {
    switch (name) {
        case MPIPROF_MARK_BEGIN:
            if (RegionStack* const stack = this_threads_stack()) stack->begin({text, size});
            return 0;
        case MPIPROF_MARK_END:
            if (RegionStack* const stack = this_threads_stack()) stack->end({text, size});
            return 0;
        case MPIPROF_MARK_PAUSE: set_paused(true); return 0;
        case MPIPROF_MARK_RESUME: set_paused(false); return 0;
        default: return next_confstr(name, text, size);
    }
}

}  // namespace mpiprof
