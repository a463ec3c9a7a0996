// Samples this process for --tool=pprof. Timers signal each thread (timers.hpp), gperftools walks the stack
// (walker.hpp), and the sample goes into a ring in shared memory. mpiprof-rank empties the ring and writes
// the files, so nothing has to be saved when the process exits, execs or is killed.
//
// gperftools' own collector does not serve: it takes 10 MiB, which is too much for a program that locks its
// memory, keeps only 253 frames, and needs malloc and its locks to write.
#include <pthread.h>
#include <sched.h>

#include "wrappers/inject/gperftools/timers.hpp"
#include "wrappers/inject/gperftools/walker.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/signals.hpp"
#include "wrappers/inject/runtime/threads.hpp"

namespace mpiprof {
namespace {

using MaskChanger = Interposed<int(int, const sigset_t*, sigset_t*)>;

constexpr std::int64_t fork_patience_ns = 5 * second_ns;
constexpr std::uint64_t nothing_described = UINT64_MAX;

constinit MaskChanger next_sigprocmask{"sigprocmask"};
constinit MaskChanger next_pthread_sigmask{"pthread_sigmask"};
constinit Interposed<int(int)> next_unshare{"unshare"};
constinit Interposed<int(int, int)> next_setns{"setns"};

constinit SampleBlock* block = nullptr;
constinit std::atomic<std::uint64_t> described_changes{};
constinit std::atomic<int> walks_under_way{};
constinit std::atomic<int> forks_under_way{};

/// After an unload the next library takes the free addresses. So before the first sample after each change,
/// mpiprof-rank learns what lies where.
void describe_mappings(std::uint64_t loader_changes) {
    if (described_changes == loader_changes && !block->wants_mappings.exchange(false)) return;
    const RawFile maps{"/proc/thread-self/maps", O_RDONLY};  // the first thread may have ended
    RankCall call{rank_link(), RankRequest::note_mappings};
    call.add(WordTag::number, loader_changes);
    maps.read_pieces([&call](std::string_view piece) { call.add(WordTag::text, piece); });
    if (call.finish_in_time() && maps.is_open()) described_changes = loader_changes;
}

/// False where the ring is full.
bool add_sample(std::span<const std::uintptr_t> stack, std::uint64_t loader_changes) {
    std::uint64_t first = block->words_claimed;
    do {
        if (first + 1 + stack.size() > block->words_read + block->ring.size()) return false;
    } while (!block->words_claimed.compare_exchange_weak(first, first + 1 + stack.size()));
    for (std::size_t i = 0; i < stack.size(); ++i) block->word(first + 1 + i).store(stack[i], relaxed);
    block->word(first) = loader_changes << SampleBlock::depth_bits | stack.size();
    return true;
}

void record_stack(ucontext_t& context) {
    StackBuffer buffer;
    const std::uint64_t changes = count_loader_changes();
    const std::span<const std::uintptr_t> stack = walk_interrupted_stack(context, buffer, changes != 0);
    if (has_walker_failed()) block->walker_failed = true;
    describe_mappings(changes);
    if (!add_sample(stack, changes) && RankCall{rank_link(), RankRequest::take_samples}.finish_in_time())
        add_sample(stack, changes);
}

void take_sample(const siginfo_t& info, ucontext_t& context) {
    const KeptErrno kept;
    block->reached_ns += reached_ns(info);
    ++walks_under_way;
    if (!block->drops_samples && forks_under_way == 0) record_stack(context);
    --walks_under_way;
}

void on_sample_signal(int /*number*/, siginfo_t* info, void* interrupted) {
    auto* const context = static_cast<ucontext_t*>(interrupted);
    if (is_sample(*info)) return run_on_signal_stack(take_sample, info, context);
    if (is_invitation(*info)) return adopt_thread(context);
    pass_to_program(info, context);
}

void begin_sampling() {
    described_changes = nothing_described;
    start_timers(*block);
}

/// The child would inherit the locks of a walk as held. So those under way end first, and none begins.
void before_fork() {
    ++forks_under_way;
    const std::int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + fork_patience_ns;
    while (walks_under_way > 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns) sleep_ns(millisecond_ns / 50);
}

/// A child of fork inherits neither timers nor threads.
void profile_child() {
    const KeptErrno kept;
    walks_under_way = 0;
    forks_under_way = 0;
    forget_timers();
    unmap_shared_block(block);
    block = map_shared_block<SampleBlock>();
    if (block != nullptr) begin_sampling();
}

/// At exit there is no later sample that could describe new code.
void before_exit(int /*status*/) {
    if (block == nullptr || borrows_memory()) return;
    note_cpu_time();
    if (described_changes != nothing_described) describe_mappings(described_changes);
}

[[gnu::constructor]] void start_profiler() {
    const KeptErrno kept;
    if (map_shared_pages == nullptr) return;
    block = map_shared_block<SampleBlock>();
    void* const gperftools = block != nullptr ? load_walker(*block) : nullptr;
    if (gperftools == nullptr) return;
    prepare_timers(gperftools);
    reserve_signal(sample_signal, on_sample_signal);
    add_hooks({.thread_begins = start_thread_timer, .thread_ends = stop_thread_timer, .exits = before_exit});
    begin_sampling();
    // Not the runtime's hook: the child starts a thread, so the program's allocator must be unlocked first.
    pthread_atfork(
        before_fork, [] { --forks_under_way; }, profile_child);
    dlerror();
}

/// The program cannot block the sample signal, and does not notice that.
int change_program_mask(MaskChanger& changer, int how, const sigset_t* set, sigset_t* previous) {
    // libunwind blocks every signal around its locks, and so would shut out the guard against its faults.
    if (is_walking()) return 0;
    sigset_t allowed;
    if (set != nullptr && how != SIG_UNBLOCK) {
        allowed = *set;
        sigdelset(&allowed, sample_signal);
        set = &allowed;
    }
    const int result = changer(how, set, previous);
    // Programs block all real-time signals or none. The neighbour's state follows threads and longjmp.
    if (result == 0 && previous != nullptr && sigismember(previous, sample_signal - 1) == 1)
        sigaddset(previous, sample_signal);
    return result;
}

/// The kernel lets no process with several threads enter a user or mount namespace.
template <class Function, class... Arguments>
int without_own_thread(Function& function, Arguments... arguments) {
    const bool had_thread = block != nullptr && !borrows_memory() && stop_own_thread();
    const int result = function(arguments...);
    if (had_thread) start_own_thread();
    return result;
}

}  // namespace

MPIPROF_INTERPOSER int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_program_mask(next_sigprocmask, how, set, previous);
}

MPIPROF_INTERPOSER int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_program_mask(next_pthread_sigmask, how, set, previous);
}

MPIPROF_INTERPOSER int unshare(int flags) noexcept {
    return without_own_thread(next_unshare, flags);
}

MPIPROF_INTERPOSER int setns(int descriptor, int kinds) noexcept {
    return without_own_thread(next_setns, descriptor, kinds);
}

}  // namespace mpiprof

void mpiprof_process_begins() {
    using namespace mpiprof;
    find_walker_calls();
    find_all(next_sigprocmask, next_unshare, next_setns);
    next_pthread_sigmask.find_or_withdraw();
}
