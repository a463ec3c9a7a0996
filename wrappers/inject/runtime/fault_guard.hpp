// Work in a process whose pointers and locks cannot be trusted.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <optional>

#include "wrappers/inject/runtime/interposed.hpp"

namespace mpiprof {

/// Runs `work`, and abandons it at its first bad access. With a patience, it is also abandoned when it is
/// found waiting for a lock after that long, or spins. Returns whether it came to its end.
MPIPROF_EXPORTED bool run_guarded(void (*work)(void*), void* argument, std::int64_t patience_ns);

template <class Work>
bool run_guarded(Work work, std::int64_t patience_ns = 0) {
    return run_guarded([](void* closure) { (*static_cast<Work*>(closure))(); }, &work, patience_ns);
}

std::optional<std::uint8_t> peek(std::uintptr_t address);

/// For the signal handler. Does not return where it abandons work; true where it has dealt with the signal.
bool guard_takes(const siginfo_t& info, ucontext_t& context);

}  // namespace mpiprof
