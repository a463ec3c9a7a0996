// Each function here notes its own return address, which is what a look from outside must find.
#include "wrappers/unwind/outside/blocked_stacks.hpp"

#include <alloca.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "wrappers/system/descriptor.hpp"

namespace mpiprof {
namespace {

struct Waiter {
    PipeEnds pipe = open_pipe();
    std::atomic<pid_t> thread{};
    std::vector<Word> returns;  ///< outermost first
};

#define NOTE_RETURN(waiter) (waiter).returns.push_back(reinterpret_cast<Word>(__builtin_return_address(0)))

/// Keeps the compiler from ending a function with a jump, and from dropping its array.
void keep(const void* memory = nullptr) {
    asm volatile("" : : "r"(memory) : "memory");
}

/// libc's `syscall` saves no register, so the frame pointer of its caller is not known.
[[gnu::always_inline]] inline void wait_for_byte(Waiter& waiter) {
    char byte = 0;
    waiter.thread = static_cast<pid_t>(syscall(SYS_gettid));
    EXPECT_EQ(syscall(SYS_read, waiter.pipe.reading.get(), &byte, 1), 1);
}

[[gnu::noinline]] void wait_below_array(Waiter& waiter, std::size_t size) {
    NOTE_RETURN(waiter);
    keep(alloca(size));
    if (size > 1) wait_for_byte(waiter);
    keep();
}

[[gnu::noinline]] void wait_in_realigned_frame(Waiter& waiter, std::size_t size) {
    NOTE_RETURN(waiter);
    alignas(128) std::array<char, 256> aligned;
    keep(aligned.data());
    keep(alloca(size));
    wait_for_byte(waiter);
    keep();
}

[[gnu::noinline]] void descend(Waiter& waiter, int depth, std::size_t size) {
    NOTE_RETURN(waiter);
    depth > 0 ? descend(waiter, depth - 1, size) : wait_below_array(waiter, size);
    keep();
}

BlockedThread look_until_blocked(BlockedStacks& stacks, pid_t process, const std::atomic<pid_t>& thread) {
    for (;; std::this_thread::yield()) {
        BlockedThread seen = thread != 0 ? stacks.look_at(process, thread) : BlockedThread{Sight::running};
        if (seen.sight != Sight::running && (!seen.call || seen.call->number == SYS_read)) return seen;
    }
}

/// Runs `work` in a thread until it waits.
template <class Work>
BlockedThread seen_in(Waiter& waiter, const Work& work) {
    std::thread thread{work};
    BlockedStacks stacks;
    const BlockedThread first = look_until_blocked(stacks, getpid(), waiter.thread);
    BlockedThread again = look_until_blocked(stacks, getpid(), waiter.thread);
    EXPECT_EQ(first.frames, again.frames);
    EXPECT_EQ(write(waiter.pipe.writing.get(), "x", 1), 1);
    thread.join();
    return again;
}

void expect_true_stack(const BlockedThread& seen, const Waiter& waiter) {
    EXPECT_TRUE(seen.whole);
    // Before them lie `syscall` and, but on AArch64, the function that has called it.
    const std::size_t first = 2 - seen.omitted;
    ASSERT_GT(seen.frames.size(), first + waiter.returns.size());
    EXPECT_TRUE(std::equal(waiter.returns.rbegin(), waiter.returns.rend(), &seen.frames[first]));
}

TEST(BlockedStacks, FindTheSystemCallAndFramesOfAnySize) {
    for (const std::size_t size : {16U, 40'000U, 3'000'000U}) {
        Waiter waiter;
        const BlockedThread seen = seen_in(waiter, [&] { descend(waiter, 3, size); });
        expect_true_stack(seen, waiter);
        EXPECT_EQ(seen.call.value().arguments[0], waiter.pipe.reading.get());
    }
}

TEST(BlockedStacks, PassARealignedFrame) {
    Waiter waiter;
    expect_true_stack(seen_in(waiter, [&] { wait_in_realigned_frame(waiter, waiter.returns.size() + 500); }),
                      waiter);
}

TEST(BlockedStacks, AreNotMisledByWhatEarlierCallsHaveLeft) {
    Waiter waiter;
    const auto work = [&] {
        descend(waiter, 40, waiter.returns.size() + 1);  // the same function, deeper in the stack
        waiter.returns.clear();
        wait_below_array(waiter, waiter.returns.size() + 20'000);
        keep();
    };
    expect_true_stack(seen_in(waiter, work), waiter);
}

[[gnu::noinline]] void call_by_pointer(int depth) {
    void (*volatile const next)(int) = call_by_pointer;
    if (depth > 0) next(depth - 1);
    keep();
}

/// The remains of such calls might have led to any function.
TEST(BlockedStacks, AreNotMisledByEarlierCallsThroughPointers) {
    Waiter waiter;
    const auto work = [&] {
        void (*volatile const first)(int) = call_by_pointer;
        void (*volatile const second)(Waiter&, std::size_t) = [](Waiter& own, std::size_t size) {
            wait_below_array(own, size);
            keep();
        };
        waiter.returns.reserve(8);
        first(400);
        second(waiter, 5000);
        keep();
    };
    expect_true_stack(seen_in(waiter, work), waiter);
}

TEST(BlockedStacks, KeepBothEndsOfADeepStack) {
    Waiter waiter;
    const BlockedThread seen = seen_in(waiter, [&] { descend(waiter, 3000, 16); });
    EXPECT_TRUE(seen.whole);
    EXPECT_EQ(seen.frames.size(), BlockedStacks::most_frames);
    EXPECT_NEAR(static_cast<double>(seen.frames.size() + seen.omitted), 3010, 10);
    EXPECT_LT(std::ranges::find(seen.frames, waiter.returns.back()) - seen.frames.begin(), 3);
    EXPECT_LT(seen.frames.end() - std::ranges::find(seen.frames, waiter.returns.front()), 15);
}

TEST(BlockedStacks, SayWhyThereIsNone) {
    BlockedStacks stacks;
    std::atomic<pid_t> spinner{};
    std::thread thread{[&] {
        spinner = static_cast<pid_t>(syscall(SYS_gettid));
        while (spinner != 0) keep();
    }};
    while (spinner == 0) std::this_thread::yield();
    const pid_t id = spinner;
    EXPECT_EQ(stacks.look_at(getpid(), id).sight, Sight::running);
    spinner = 0;
    thread.join();
    Sight sight = Sight::running;
    while (sight == Sight::running) sight = stacks.look_at(getpid(), id).sight;
    EXPECT_EQ(sight, Sight::gone);
}

/// The status of a process without privileges that looks at its child, which is not dumpable.
int look_at_protected_child() {
    constexpr uid_t nobody = 65534;
    if (getuid() == 0 && setuid(nobody) != 0) return -1;
    prctl(PR_SET_DUMPABLE, 0);
    const pid_t child = fork();
    if (child == 0) _exit(pause());
    const Sight sight = BlockedStacks{}.look_at(child, child).sight;
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    return static_cast<int>(sight);
}

TEST(BlockedStacks, SayWhereTheKernelForbidsLooking) {
    EXPECT_EXIT(_exit(look_at_protected_child()), testing::ExitedWithCode(static_cast<int>(Sight::forbidden)),
                "");
}

}  // namespace
}  // namespace mpiprof
