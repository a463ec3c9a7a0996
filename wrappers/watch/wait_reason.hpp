// Says what a blocked thread waits for, from the system call that it is in.
#pragma once

#include <optional>
#include <string>

#include "wrappers/rundir/call_paths_record.hpp"
#include "wrappers/rundir/watch_record.hpp"
#include "wrappers/unwind/outside/blocked_stacks.hpp"

namespace mpiprof {

struct Wait {
    WaitReason reason = WaitReason::other;
    std::string file;  ///< where the call names one
};

/// `state` is the thread's, as ps shows it. Without a `call`, it is all that there is to go by.
Wait explain_wait(pid_t process, char state, const std::optional<BlockingCall>& call);

ThreadState thread_state_of(WaitReason reason);

}  // namespace mpiprof
