// The stacks of other processes' blocked threads, taken without stopping or waking them.
//
// The kernel tells a blocked thread's system call, stack pointer and instruction, and lets its parent read
// its memory. The call-frame information comes from that memory too, so no file of the program is opened.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "wrappers/unwind/thread_state.hpp"

namespace mpiprof {

enum class Sight {
    blocked,
    running,    ///< or ready to run; also a thread that woke while it was looked at
    gone,       ///< it has ended
    forbidden,  ///< by Yama's ptrace_scope 2 or 3, or because the program is setuid or not dumpable
};

struct BlockingCall {
    long number = 0;
    std::array<Word, 6> arguments{};
};

/// Only a blocked one has more than its `sight`. The stack is as in walked_stack.hpp.
struct BlockedThread {
    Sight sight = Sight::gone;
    std::optional<BlockingCall> call;  ///< nothing where it waits in a page fault, or is stopped
    std::vector<Word> frames;
    std::size_t omitted = 0;
    std::size_t omitted_at = 0;
    bool whole = false;
};

class RemoteProcess;

/// It remembers the code of the processes that it has looked at lately. For one thread at a time.
class BlockedStacks {
public:
    static constexpr std::size_t most_frames = 768;

    BlockedStacks();
    BlockedStacks(const BlockedStacks&) = delete;
    BlockedStacks& operator=(const BlockedStacks&) = delete;
    ~BlockedStacks();

    BlockedThread look_at(pid_t process, pid_t thread);

private:
    std::map<pid_t, std::unique_ptr<RemoteProcess>> processes_;
};

}  // namespace mpiprof
