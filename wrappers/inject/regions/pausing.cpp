#include "wrappers/inject/regions/pausing.hpp"

#include <array>

#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/rundir/shared_blocks.hpp"

namespace mpiprof {

constinit const PauseBlock* pause_block = nullptr;

namespace {

/// One of valgrind's client requests: rotations that add up to nothing, which valgrind looks out for.
/// Unlike collection, instrumentation is switched for all threads, and the program runs faster without it.
void instrument(bool enabled) {
    constexpr std::uintptr_t start_instrumentation = 0x43540004;
    constexpr std::uintptr_t stop_instrumentation = 0x43540005;
    [[maybe_unused]] const std::array<std::uintptr_t, 6> request{enabled ? start_instrumentation
                                                                         : stop_instrumentation};
#if defined(__x86_64__)
    asm volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                 :
                 : "a"(request.data())
                 : "rdx", "cc", "memory");
#elif defined(__aarch64__)
    asm volatile(
        "mov x4, %0; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
        :
        : "r"(request.data())
        : "x3", "x4", "cc", "memory");
#endif
}

/// mpiprof-rank could not find out the process's usage before it ends.
void ask_rank(bool paused) {
    const Usage usage = Usage::of(RUSAGE_SELF) + Usage::of(RUSAGE_CHILDREN);
    RankCall call{rank_link(), paused ? RankRequest::pause : RankRequest::resume};
    for (const std::int64_t number :
         {usage.cpu_ns, usage.minor_faults, usage.major_faults, usage.context_switches})
        call.add(WordTag::number, static_cast<std::uint64_t>(number));
    call.finish();
}

}  // namespace

/// After an exec, callgrind starts as its options say, whatever has been switched since.
void start_pausing() {
    if (is_offered<PauseBlock>()) pause_block = map_shared_block<PauseBlock>();
    if (pause_block == nullptr || !pause_block->under_callgrind) return;
    if (pause_block->is_paused() != pause_block->started_paused && !pause_block->stopped)
        instrument(!pause_block->is_paused());
}

void set_paused(bool paused) {
    if (pause_block == nullptr || pause_block->stopped) return;
    if (pause_block->under_callgrind && paused) instrument(false);
    if (pause_block->is_paused() != paused) ask_rank(paused);
    if (pause_block->under_callgrind && !paused) instrument(true);
}

}  // namespace mpiprof
