// Samples each thread of this process by its CPU time, for --tool=sample and pprof.
//
// A thread has a timer on its own CPU clock, whose signal goes to that thread alone. So a thread that sleeps
// is never woken, and no thread's time goes to another. The handler puts the stack into a ring in shared
// memory, which mpiprof-rank empties. Nothing has to be saved when the process exits, execs or is killed, and
// the process gets no further thread and no descriptor.
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/signals.hpp"
#include "wrappers/inject/runtime/threads.hpp"
#include "wrappers/inject/sampler/stacks.hpp"

namespace mpiprof {
namespace {

/// The kernel's numbers for two clocks of the calling thread, which libc does not name. They count the ticks
/// that found it outside the kernel, and all that found it running.
constexpr clockid_t thread_user_clock = -3;
constexpr clockid_t thread_tick_clock = -4;

/// A thread that runs in short bursts may slip between several ticks, but not between this many.
constexpr std::int64_t most_missed_ticks = 12;

constinit SampleBlock* block = nullptr;
constinit char sample_tag = 0;

constinit std::atomic<std::uint32_t> timers_started{};
constinit thread_local ThreadTimer own_timer;
constinit thread_local pid_t own_id = 0;
constinit thread_local std::int64_t own_period_ns = 0;
constinit thread_local std::int64_t quick_samples_left = 0;
constinit thread_local std::int64_t ticked_ns = 0;  ///< up to the last sample

/// Spreads the first samples of threads evenly over a period, so that short threads and processes get their
/// share. The kernel looks at CPU timers once a tick, and would otherwise be half a tick late for each.
std::int64_t next_first_expiry_ns() {
    constexpr std::uint32_t golden_step = 0x9e3779b9;
    const std::int64_t phase_ns = std::int64_t{++timers_started * golden_step} * block->period_ns >> 32;
    return phase_ns - phase_ns % std::max<std::int64_t>(block->tick_ns, 1) + 1;
}

void leave_signal_to_program() {
    own_timer.stop();
    if (block != nullptr) block->has_lost_signal = true;
}

void start_timer() {
    if (is_signal_given_back()) return leave_signal_to_program();
    const clockid_t clock = block->by_wall_clock  ? CLOCK_MONOTONIC
                            : block->by_user_time ? thread_user_clock
                                                  : CLOCK_THREAD_CPUTIME_ID;
    own_id = this_thread();
    own_period_ns = block->period_ns;
    quick_samples_left = block->quick_samples;
    ticked_ns = clock_ns(thread_tick_clock);
    own_timer.start({own_id, clock, sample_signal, &sample_tag, next_first_expiry_ns(), own_period_ns});
    change_mask(SIG_UNBLOCK, mask_of(sample_signal));
}

/// The wall clock interrupts every sleep, so gperftools applies it to the first thread only.
void start_thread_timer() {
    if (block != nullptr && !block->by_wall_clock) start_timer();
}

void end_thread_timer() {
    if (!own_timer.is_on()) return;
    own_timer.stop();
    const std::array<std::uint64_t, 3> end{static_cast<std::uint64_t>(own_id), thread_routine(),
                                           static_cast<std::uint64_t>(clock_ns(CLOCK_THREAD_CPUTIME_ID))};
    const SignalsBlocked blocked;  // a handler that never returned would leave the entry open for ever
    if (!block->drops_samples) block->ring.add(SampleEntry::thread_end, end, {});
}

/// A late signal stands for several periods. After a long system call, they were spent in that call. But if
/// the signal was blocked, or no tick found the thread running, nobody knows where: that time must stay
/// without a sample.
std::int64_t time_of_sample(const siginfo_t& info, const mcontext_t& state) {
    const std::int64_t ticked_before_ns = std::exchange(ticked_ns, clock_ns(thread_tick_clock));
    const std::int64_t delay_ns = info.si_overrun * own_period_ns;
    if (delay_ns == 0) return own_period_ns;
    const bool is_long = delay_ns > most_missed_ticks * block->tick_ns;
    const bool missed_ticks = is_long && !block->by_wall_clock && ticked_ns - ticked_before_ns < delay_ns / 2;
    const bool is_lost =
        machine::ends_system_call(state) ? missed_ticks || machine::has_changed_mask(state) : is_long;
    return own_period_ns + (is_lost ? 0 : delay_ns);
}

void take_sample(const siginfo_t& info, ucontext_t& context) {
    if (block == nullptr) return;
    const std::int64_t ns = time_of_sample(info, context.uc_mcontext);
    block->reached_ns += ns;
    if (block->drops_samples) return;
    if (quick_samples_left > 0 && --quick_samples_left == 0) own_timer.set_interval(own_period_ns *= 2);
    const SampleHead head{.thread = static_cast<std::uint64_t>(own_id),
                          .moment_ns = static_cast<std::uint64_t>(clock_ns(CLOCK_MONOTONIC)),
                          .ns = static_cast<std::uint64_t>(ns)};
    const bool had_room = block->wants_addresses ? add_addresses(*block, head, context)
                                                 : add_places(block->ring, head, context);
    if (!had_room) block->lost_ns += ns;
}

void on_sample_signal(int /*number*/, siginfo_t* info, void* interrupted) {
    auto* const context = static_cast<ucontext_t*>(interrupted);
    if (!ThreadTimer::sent(*info, &sample_tag)) return pass_to_program(info, context);
    if (is_signal_given_back() && !is_redelivered()) return give_signal_back(*context);
    run_on_signal_stack(take_sample, info, context);
}

void begin_process() {
    timers_started = static_cast<std::uint32_t>(getpid());
    block->first_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    start_timer();
}

/// The child of a fork inherits no timer.
void sample_child() {
    own_timer = {};
    forget_described_code();
    unmap_shared_block(block);
    block = map_shared_block<SampleBlock>();
    if (block != nullptr) begin_process();
}

void end_process(int /*status*/) {
    if (block == nullptr || borrows_memory()) return;
    describe_last_mappings(*block);
    block->last_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

}  // namespace

void start_sampler() {
    if (is_offered<SampleBlock>()) block = map_shared_block<SampleBlock>();
    if (block == nullptr) return;
    prepare_stacks();
    reserve_signal(sample_signal, on_sample_signal, leave_signal_to_program);
    follow_hidden_threads();
    add_hooks({.thread_begins = start_thread_timer,
               .thread_ends = end_thread_timer,
               .forked = sample_child,
               .exits = end_process});
    begin_process();
}

}  // namespace mpiprof
