#include "wrappers/inject/regions/thread_regions.hpp"

#include <pthread.h>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/regions/region_stack.hpp"
#include "wrappers/system/shared_block.hpp"

namespace mpiprof {
namespace {

constinit RegionBlock* region_block = nullptr;
constinit pthread_key_t thread_end{};
constinit thread_local RegionStack* own_stack = nullptr;

// Before glibc 2.34 these are in libpthread, which a program without threads must not get from us.
constinit Interposed<int(pthread_key_t*, void (*)(void*))> create_key{"pthread_key_create"};
constinit Interposed<int(pthread_key_t, const void*)> set_key{"pthread_setspecific"};
constinit bool has_threads = false;

void release_stack(void* /*stack*/) {
    own_stack->finish();
    munmap(own_stack, sizeof *own_stack);
    own_stack = nullptr;
}

/// Off the heap, whose allocator may be the very code that is marked.
RegionStack* this_threads_stack() {
    if (own_stack != nullptr || region_block == nullptr) return own_stack;
    void* const pages =
        mmap(nullptr, sizeof(RegionStack), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        region_block->overflowed = true;
        return nullptr;
    }
    own_stack = static_cast<RegionStack*>(pages);
    if (has_threads) set_key(thread_end, own_stack);
    own_stack->start(*region_block);
    return own_stack;
}

[[gnu::constructor]] void find_region_block() {
    auto* const block = map_shared_block<RegionBlock>();
    if (block == nullptr) return;
    has_threads = create_key.find() != nullptr && set_key.find() != nullptr;
    if (has_threads && create_key(&thread_end, release_stack) != 0) return;
    pthread_atfork(nullptr, nullptr, [] {
        if (own_stack != nullptr) own_stack->restart_in_child();
    });
    region_block = block;
}

}  // namespace

void begin_region(std::string_view name) {
    if (RegionStack* const stack = this_threads_stack()) stack->begin(name);
}

void end_region(std::string_view name) {
    if (RegionStack* const stack = this_threads_stack()) stack->end(name);
}

}  // namespace mpiprof
