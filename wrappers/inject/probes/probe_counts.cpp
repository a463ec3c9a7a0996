// Counts and times the calls of probed functions.
//
// A count is never lost. A time is lost where a call does not return, and where this thread's list of open
// calls cannot follow the program. No return address depends on that list; see return_stubs.hpp.
//
// The hooks call nothing, since any function of libc may be probed too.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "wrappers/inject/probes/patches.hpp"
#include "wrappers/inject/probes/return_stubs.hpp"
#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/linked_object.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/runtime.hpp"

namespace mpiprof {
namespace {

/// Timing a function may take one part in so many of the run, which counts as at least this long.
constexpr std::uint64_t run_per_timing_cost = 20;
constexpr std::uint64_t shortest_run_ns = 400 * millisecond_ns;

/// A search in a hash table gives up after so many places.
constexpr std::size_t longest_search = 64;

/// What a probe adds to the program's time, in sixteenths of a nanosecond.
struct ProbeCosts {
    static constexpr std::uint64_t per_ns = 16;

    std::uint64_t counting = 0;
    std::uint64_t timing = 0;
    std::uint64_t inside = 0;  ///< the part of `timing` between its two readings of the clock
};

struct OpenCall {
    Word stack;
    ProbeTally* tally;
    std::uint64_t start_ticks;
    std::uint64_t cost_before;
    std::uint64_t wall_before_ns;  ///< the thread's time in this function so far
};

/// It starts as zeros, and only the pages that are used take room.
struct ThreadProbes {
    struct Known {
        std::uint32_t key;  ///< the patch and the stub, plus 1
        std::uint32_t tally;
    };
    struct Function {
        std::uint64_t wall_ns;
        std::uint64_t timed_calls;
    };

    std::uint64_t cost;  ///< of all probes so far
    std::size_t depth;
    std::array<OpenCall, 8192> open;
    std::array<Known, 1 << 14> known;
    std::array<Function, PatchBlock::most_patches> functions;
};

constinit ProbeCosts probe_costs;
constinit std::uint64_t first_probe_ticks = 0;
constinit std::uint32_t probed_pid = 0;  ///< whose record of loads explains the addresses, also after a fork
constinit Word runtime_begin = 0;
constinit Word runtime_size = 0;

constinit std::array<std::atomic<ThreadProbes*>, 256> of_ended_threads{};
constinit thread_local ThreadProbes* own_probes = nullptr;

/// Then a signal's handler must leave `own_probes` alone.
constinit thread_local volatile bool is_in_hook = false;

class InHook {
public:
    InHook() { mark(true); }
    InHook(const InHook&) = delete;
    InHook& operator=(const InHook&) = delete;
    ~InHook() { mark(false); }

private:
    static void mark(bool is_inside) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        is_in_hook = is_inside;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
};

/// For a number that only this thread changes.
void raise_by(std::atomic<std::uint64_t>& count, std::uint64_t amount) {
    count.store(count.load(relaxed) + amount, relaxed);
}

std::size_t first_place_for(std::uint64_t key) {
    return key * 0x9e3779b97f4a7c15 >> 40;
}

/// return_stub_count where all are taken.
std::size_t stub_for(Word return_address) {
    for (std::size_t step = 0; step < longest_search; ++step) {
        const std::size_t stub = (first_place_for(return_address) + step) % return_stub_count;
        Word known = mpiprof_return_addresses[stub].load(relaxed);
        if (known == 0 && mpiprof_return_addresses[stub].compare_exchange_strong(known, return_address))
            return stub;
        if (known == return_address) return stub;
    }
    return return_stub_count;
}

ThreadProbes* find_own_probes() {
    if (own_probes != nullptr) return own_probes;
    for (std::atomic<ThreadProbes*>& left : of_ended_threads) {
        if (left.load(relaxed) != nullptr && (own_probes = left.exchange(nullptr)) != nullptr)
            return own_probes;
    }
    return own_probes = map_pages<ThreadProbes>();
}

/// Null where there is no room.
ProbeTally* tally_for(ThreadProbes& thread, std::uint32_t patch, std::size_t stub) {
    const auto key = static_cast<std::uint32_t>(patch * (return_stub_count + 1) + stub + 1);
    for (std::size_t step = 0; step < longest_search; ++step) {
        ThreadProbes::Known& known = thread.known[(first_place_for(key) + step) % thread.known.size()];
        if (known.key == key) return &patch_block->tallies[known.tally];
        if (known.key != 0) continue;
        if (patch_block->tallies_taken >= patch_block->tallies.size()) break;
        const std::uint32_t place = patch_block->tallies_taken++;
        if (place >= patch_block->tallies.size()) break;
        known = {key, place};
        ProbeTally& tally = patch_block->tallies[place];
        tally.pid = probed_pid;
        tally.return_address = stub < return_stub_count ? mpiprof_return_addresses[stub].load(relaxed) : 0;
        tally.min_ns = UINT32_MAX * std::uint64_t{1 << 16};
        tally.patch = patch;
        return &tally;
    }
    return nullptr;
}

/// Calls that an exception or a longjmp has left lie below the stack pointer.
void drop_left_calls(ThreadProbes& thread, Word lowest_stack) {
    while (thread.depth > 0 && thread.open[thread.depth - 1].stack < lowest_stack) --thread.depth;
}

void close_call(ThreadProbes& thread, const OpenCall& call, std::uint64_t ticks) {
    const std::uint64_t raw_ns = ticks > call.start_ticks ? tick_rate.ns(ticks - call.start_ticks) : 0;
    const std::uint64_t cost_ns = (thread.cost - call.cost_before + probe_costs.inside) / ProbeCosts::per_ns;
    const std::uint64_t ns = raw_ns - std::min(raw_ns, cost_ns);
    thread.cost += probe_costs.timing;

    ProbeTally& tally = *call.tally;
    const std::size_t patch = tally.patch.load(relaxed) % PatchBlock::most_patches;
    ThreadProbes::Function& function = thread.functions[patch];
    const std::uint64_t own_ns = ns - std::min(ns, function.wall_ns - call.wall_before_ns);
    function.wall_ns += own_ns;
    raise_by(tally.wall_ns, own_ns);
    raise_by(tally.timed[std::min<std::size_t>(std::bit_width(ns), duration_classes - 1)], 1);
    if (ns < tally.min_ns.load(relaxed)) tally.min_ns.store(ns, relaxed);
    if (ns > tally.max_ns.load(relaxed)) tally.max_ns.store(ns, relaxed);

    const std::uint64_t spent_ns = ++function.timed_calls * probe_costs.timing / ProbeCosts::per_ns;
    if (spent_ns * run_per_timing_cost > shortest_run_ns &&
        spent_ns * run_per_timing_cost > tick_rate.ns(ticks - first_probe_ticks))
        patch_block->patches[patch].has_stopped_timing = true;
}

/// What follows in this thread is only counted.
void end_thread_probes() {
    is_in_hook = true;
    if (own_probes == nullptr) return;
    own_probes->depth = 0;
    for (std::atomic<ThreadProbes*>& place : of_ended_threads) {
        if (ThreadProbes* none = nullptr; place.compare_exchange_strong(none, own_probes)) return;
    }
    system_call(SYS_munmap, own_probes, sizeof *own_probes);
}

/// The tallies are still the parent's.
void forget_parents_probes() {
    own_probes = nullptr;
    for (std::atomic<ThreadProbes*>& left : of_ended_threads) left = nullptr;
}

/// What one call of the empty probe costs, and what it adds to its own time. The quickest round was
/// undisturbed.
std::pair<std::uint64_t, std::uint64_t> time_empty_probe() {
    constexpr std::uint64_t calls = 256;
    std::pair<std::uint64_t, std::uint64_t> best{UINT64_MAX, 0};
    for (int round = 0; round < 8 && find_own_probes() != nullptr; ++round) {
        own_probes->functions[0] = {};
        const std::uint64_t start = read_ticks();
        for (std::uint64_t call = 0; call < calls; ++call) mpiprof_empty_probe();
        best = std::min(best, {tick_rate.ns(read_ticks() - start) * ProbeCosts::per_ns / calls,
                               own_probes->functions[0].wall_ns * ProbeCosts::per_ns / calls});
    }
    return own_probes != nullptr ? best : std::pair<std::uint64_t, std::uint64_t>{};
}

/// These let the measurement of the costs take the usual way.
constinit bool is_calibrating = false;
constinit bool calibrates_counting = false;

void measure_probe_costs() {
    is_calibrating = true;
    const auto [timing, inside] = time_empty_probe();
    calibrates_counting = true;
    probe_costs = {time_empty_probe().first, timing, inside};
    is_calibrating = calibrates_counting = false;
}

}  // namespace

[[gnu::flatten]] void mpiprof_enter_probe(ProbeCall* call, Word stack) {
    const Word code = call->in_code / probe_code_size * probe_code_size;
    const auto& head = *reinterpret_cast<const CodeHead*>(code);
    call->destination = call->resume = code + machine::resume_offset;
    const bool is_tail_call = return_stub_at(call->return_address) < return_stub_count;
    const Word return_address = true_return_address(call->return_address);
    if (head.only_counts)
        call->return_address = return_address;  // a call that has jumped here loses its time
    if ((pause_switches() % 2 == 1 && !is_calibrating) ||
        (head.ignores_runtime && return_address - runtime_begin < runtime_size))
        return;

    PatchSlot& slot = patch_block->patches[head.number];
    if (is_in_hook) return static_cast<void>(++slot.untallied_calls);
    const InHook in_hook;
    const std::size_t stub = stub_for(return_address);
    ThreadProbes* const thread = find_own_probes();
    ProbeTally* const tally = thread != nullptr ? tally_for(*thread, head.number, stub) : nullptr;
    if (tally == nullptr) return static_cast<void>(++slot.untallied_calls);
    raise_by(tally->calls, 1);

    drop_left_calls(*thread, is_tail_call ? stack : stack + 1);
    if (head.only_counts || calibrates_counting || slot.has_stopped_timing.load(relaxed) ||
        stub == return_stub_count || thread->depth == thread->open.size()) {
        thread->cost += probe_costs.counting;
        return;
    }
    if (!is_tail_call)
        call->destination = reinterpret_cast<Word>(&mpiprof_return_stubs) + stub * return_stub_size;
    OpenCall& open = thread->open[thread->depth++];
    open.stack = stack;
    open.tally = tally;
    open.cost_before = thread->cost;
    open.wall_before_ns = thread->functions[head.number].wall_ns;
    open.start_ticks = read_ticks();
}

/// It ends all calls that have followed each other by jumps.
[[gnu::flatten]] void mpiprof_leave_probe(Word stack) {
    const std::uint64_t ticks = read_ticks();
    if (is_in_hook || own_probes == nullptr) return;
    const InHook in_hook;
    ThreadProbes& thread = *own_probes;
    drop_left_calls(thread, stack);
    while (thread.depth > 0 && thread.open[thread.depth - 1].stack == stack)
        close_call(thread, thread.open[--thread.depth], ticks);
}

Word prepare_probes() {
    if (probed_pid == 0) {
        probed_pid = static_cast<std::uint32_t>(getpid());
        const auto runtime = LinkedObject::containing(reinterpret_cast<Word>(&probed_pid));
        runtime_begin = runtime ? runtime->elf().bias() : 0;
        runtime_size = runtime ? reinterpret_cast<Word>(&probed_pid) - runtime_begin : 0;
        first_probe_ticks = read_ticks();
        measure_probe_costs();
        add_hooks({.thread_ends = end_thread_probes, .forked = forget_parents_probes});
    }
    return reinterpret_cast<Word>(&mpiprof_probe_entry);
}

}  // namespace mpiprof
