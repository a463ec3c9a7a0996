#include "wrappers/inject/mpi/calls.hpp"
#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/threads.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_probe = 32;

constinit std::atomic<MpiBlock*> mpi_block{};
constinit std::atomic<bool> was_refused{};
constinit MpiThread unseen_thread{};  ///< for the threads that find no place in the block
constinit thread_local MpiThread* own_thread = nullptr;

/// At the first call, since most processes of a job script make none.
MpiBlock* find_block() {
    MpiBlock* known = mpi_block;
    if (known != nullptr || was_refused) return known;
    MpiBlock* const mapped = map_shared_block<MpiBlock>();
    was_refused = mapped == nullptr;
    if (mpi_block.compare_exchange_strong(known, mapped)) return mapped;
    unmap_shared_block(mapped);
    return known;
}

[[gnu::noinline]] MpiThread* take_place() {
    MpiBlock* const block = find_block();
    if (block == nullptr) return &unseen_thread;
    expect_thread_end();
    for (MpiThread& thread : block->threads) {
        if (!thread.is_taken.exchange(true)) return &thread;
    }
    return &unseen_thread;
}

void give_up_place() {
    abandon_call();
    if (own_thread != nullptr) std::exchange(own_thread, nullptr)->is_taken = false;
}

/// The child counts its own calls, in a block of its own.
void leave_parents_block() {
    own_thread = nullptr;
    unmap_shared_block(mpi_block.exchange(nullptr));
}

MpiTally& tally_for(MpiBlock& block, MpiSite site) {
    const std::uint64_t home = (site * 0x9e3779b97f4a7c15) >> (64 - MpiBlock::site_bits);
    for (std::size_t probe = 0; probe < longest_probe; ++probe) {
        MpiTally& tally = block.tallies[(home + probe) % MpiBlock::sites];
        MpiSite found = tally.site.load(relaxed);
        if (found == 0 && tally.site.compare_exchange_strong(found, site, relaxed)) return tally;
        if (found == site) return tally;
    }
    const MpiSite function = site % (1U << mpi_function_bits);
    MpiTally& overflow = block.tallies[MpiBlock::sites + function];
    overflow.site.store(function, relaxed);
    return overflow;
}

}  // namespace

void start_call_table() {
    add_hooks({.thread_ends = give_up_place, .forked = leave_parents_block});
}

void note_world_size(int size) {
    if (MpiBlock* const block = mpi_block) block->world_size = size;
}

std::int64_t begin_call(MpiSite site) {
    const std::int64_t now = quick_clock_ns(CLOCK_MONOTONIC);
    if (own_thread == nullptr) own_thread = take_place();
    own_thread->site.store(site, relaxed);
    own_thread->started_ns.store(now, std::memory_order_release);
    return now;
}

void end_call(MpiSite site, std::int64_t started_ns) {
    const std::int64_t now = quick_clock_ns(CLOCK_MONOTONIC);
    abandon_call();  // first, so that mpiprof-rank never sees the call twice
    MpiBlock* const block = mpi_block.load(relaxed);
    if (block == nullptr || pause_switches() % 2 == 1) return;
    MpiTally& tally = tally_for(*block, site);
    tally.wall_ns.fetch_add(now - started_ns, std::memory_order_release);
    tally.calls.fetch_add(1, std::memory_order_release);
}

void abandon_call() {
    if (own_thread != nullptr) own_thread->started_ns.store(0, relaxed);
}

}  // namespace mpiprof
