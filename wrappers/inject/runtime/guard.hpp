// Work in a process whose pointers cannot be trusted. A bad access ends the work, and does no other harm.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

#include "wrappers/inject/runtime/interposed.hpp"

namespace mpiprof {

/// Returns whether `work` came to its end. It must take no lock. Inside other guarded work this makes no
/// system call. Where the runtime would not get to see a fault, as under Go's handlers, the work does not
/// begin.
bool run_guarded(void (*work)(void*), void* argument);

template <class Work>
bool run_guarded(Work work) {
    return run_guarded([](void* closure) { (*static_cast<Work*>(closure))(); }, &work);
}

/// The same with two system calls less, for a handler in which all signals are blocked.
bool run_guarded_in_handler(void (*work)(void*), void* argument);

template <class Work>
bool run_guarded_in_handler(Work work) {
    return run_guarded_in_handler([](void* closure) { (*static_cast<Work*>(closure))(); }, &work);
}

std::optional<std::uint8_t> peek(std::uintptr_t address);

/// For the signal handler. Does not return where it abandons work; true where it has dealt with the signal.
bool guard_takes(const siginfo_t& info);

}  // namespace mpiprof
