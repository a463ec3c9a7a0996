// Times the real instances of a loop, and decides when its variants are run.
//
// Only the program itself has the caches and the branch predictor in their true state. So in each round, one
// thread runs a copy of the loop between two readings of the clock, and only then forks for the variants. The
// rounds grow ever further apart, which spreads them over a run of any length.
#include "wrappers/inject/probes/patches.hpp"

#if defined(__x86_64__)

#include <sys/resource.h>

#include <algorithm>
#include <new>
#include <utility>

#include "wrappers/inject/probes/loop_replay.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"

// clang-format off
asm(R"(
    .pushsection .text.mpiprof_loops, "ax"
    .irp name, mpiprof_loop_entry, mpiprof_resume_program, mpiprof_leave_program
    .globl \name; .hidden \name; .type \name, %function
    .endr
    .lcomm mpiprof_replay_stack, 8

mpiprof_loop_entry:
    pushfq
    .irp register, rbp, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, %rbx
    mov %rsp, %rdi
    and $-16, %rsp
    call mpiprof_at_loop
    mov %rbx, %rsp
1:  .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rax, rbp
    pop %\register
    .endr
    popfq
    ret

mpiprof_resume_program:
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, mpiprof_replay_stack(%rip)
    mov %rdi, %rsp
    jmp 1b

mpiprof_leave_program:
    mov mpiprof_replay_stack(%rip), %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    mov %rdi, %rax
    ret
    .popsection
)");
// clang-format on

namespace mpiprof {
namespace {

constexpr int most_rounds = 10;
constexpr std::uint64_t first_pause_ns = 2 * millisecond_ns;
constexpr std::uint64_t pause_growth = 3;

/// A long instance is timed in pieces of about this length, so that most escape the scheduler.
constexpr std::int64_t piece_ns = millisecond_ns;

/// Asking the kernel disturbs short instances, so it is asked once for a batch of them.
constexpr std::int64_t batch_ns = 20'000;
constexpr std::int64_t most_in_batch = 64;

/// Instances that make a call are passed over, unless there are no others for this long.
constexpr std::uint64_t longest_wait_ns = 200 * millisecond_ns;

/// A timing with a page fault in it, or with another process on the core, is dropped.
std::int64_t count_disturbances() {
    rusage used;
    if (system_call(SYS_getrusage, RUSAGE_THREAD, &used) != 0) return 0;
    return used.ru_minflt + used.ru_majflt + used.ru_nvcsw + used.ru_nivcsw;
}

constinit thread_local char loop_thread_mark = 0;

/// It lies in the loop's LoopData. Only the thread that owns it may run the timed copy.
class LoopTimer {
public:
    explicit LoopTimer(PatchedLoop loop) : loop_{loop} {}

    static LoopTimer& of(PatchedLoop loop) {
        return *reinterpret_cast<LoopTimer*>(loop.data().of_runtime.data());
    }

    void enter(LoopFrame& frame) {
        frame.flags |= LoopFrame::zero_flag;
        if (!take_ownership()) return;
        const bool calls = loop_.head().calls;
        if (((calls && is_due()) || samples_ == samples_per_round) && replay_loop(frame, real_)) end_round();
        if (calls || (!is_wanted() && instance_iterations_ == 0)) return release();
        if (batch_.pieces == 0) disturbances_ = count_disturbances();
        loop_.choose(frame, LoopVariant::original, limit_);
        start_ticks_ = read_ticks_in_order();
    }

    void leave(LoopEvent event, std::uint64_t ticks) {
        const bool follows_call = std::exchange(has_left_for_call_, event == LoopEvent::exit_to_call);
        if (round_ == 0 && tick_rate.ns(ticks - pause_start_ticks_) > longest_wait_ns)
            times_around_calls_ = true;
        if ((follows_call || has_left_for_call_) && !times_around_calls_) {
            instance_iterations_ = 0;
            batch_ = {};
        } else {
            add_piece(ticks);
        }
        is_inside_ = false;
    }

private:
    void add_piece(std::uint64_t ticks) {
        const std::int64_t iterations = loop_.iterations(limit_);
        batch_.add({static_cast<std::int64_t>(ticks - start_ticks_), iterations, 1});
        instance_iterations_ += iterations;
        if (!loop_.has_reached_limit()) {
            ++slot().instances;
            slot().iterations += static_cast<std::uint64_t>(std::exchange(instance_iterations_, 0));
        }
        if (batch_.ns() >= batch_ns || batch_.pieces == most_in_batch) end_batch();
    }

    PatchSlot& slot() const { return patch_block->patches[loop_.number()]; }

    bool is_due() const {
        return round_ < most_rounds && tick_rate.ns(read_ticks() - pause_start_ticks_) >= pause_ns_;
    }

    /// A loop may be entered only once, so the first instance is followed although no round is due.
    bool is_wanted() const { return round_ == 0 || is_due(); }

    /// A signal's handler may enter the loop while its thread is inside.
    bool take_ownership() {
        if (pause_start_ticks_ == 0) pause_start_ticks_ = read_ticks();
        const char* owner = owner_.load(std::memory_order_relaxed);
        const bool owns =
            owner == &loop_thread_mark ||
            (owner == nullptr && is_wanted() && owner_.compare_exchange_strong(owner, &loop_thread_mark));
        return owns && !is_inside_.exchange(true);
    }

    void release() {
        if (round_ == most_rounds) loop_.data().gate = loop_.code + loop_.head().plain;
        batch_ = {};
        is_inside_ = false;
        owner_ = nullptr;
    }

    void end_batch() {
        const LoopTiming batch = std::exchange(batch_, {});
        if (!is_due() || samples_ == samples_per_round) return;
        if (count_disturbances() != disturbances_) return static_cast<void>(++slot().disturbed);
        limit_ = std::clamp<std::int64_t>(piece_ns * batch.iterations / (batch.ns() + 1), 1024, 1 << 22);
        real_[samples_].add(batch);
        if (real_[samples_].ns() >= sample_length_ns) ++samples_;
    }

    void end_round() {
        for (LoopTiming& timing : real_) timing = {};
        batch_ = {};
        samples_ = 0;
        ++round_;
        pause_start_ticks_ = read_ticks();
        pause_ns_ = pause_ns_ * pause_growth;
    }

    PatchedLoop loop_;
    std::atomic<const char*> owner_{};
    std::atomic<bool> is_inside_{};
    std::atomic<int> round_{};
    std::atomic<std::uint64_t> pause_start_ticks_{};
    std::atomic<std::uint64_t> pause_ns_{first_pause_ns};

    std::int64_t limit_ = 1 << 14;
    std::uint64_t start_ticks_ = 0;
    std::int64_t instance_iterations_ = 0;  ///< of the pieces so far
    bool has_left_for_call_ = false;
    bool times_around_calls_ = false;
    LoopTiming batch_;
    std::int64_t disturbances_ = 0;
    std::array<LoopTiming, samples_per_round> real_{};
    std::size_t samples_ = 0;
};
static_assert(sizeof(LoopTimer) <= sizeof(LoopData::of_runtime));

}  // namespace

void mpiprof_at_loop(LoopFrame* frame) {
    const std::uint64_t ticks = frame->is_exit() ? read_ticks_in_order() : 0;
    if (is_replaying()) return pass_to_replay(*frame, ticks);
    LoopTimer& timer = LoopTimer::of(PatchedLoop::of(*frame));
    frame->is_exit() ? timer.leave(frame->event(), ticks) : timer.enter(*frame);
}

Word prepare_loop(const CodeHead& head) {
    const PatchedLoop loop{reinterpret_cast<Word>(&head)};
    loop.data().gate = loop.code + loop.head().asking;
    new (&LoopTimer::of(loop)) LoopTimer{loop};
    return reinterpret_cast<Word>(&mpiprof_loop_entry);
}

}  // namespace mpiprof

#else

/// The planner patches no loop of another processor.
mpiprof::Word mpiprof::prepare_loop(const CodeHead& /*head*/) {
    return 0;
}

#endif
