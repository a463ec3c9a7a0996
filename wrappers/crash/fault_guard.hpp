// Reading the memory of a process whose pointers cannot be trusted.
#pragma once

#include <cstdint>
#include <optional>

namespace mpiprof {

/// Runs `work`, and abandons it at its first bad access. Returns whether it came to its end.
bool run_guarded(void (*work)(void*), void* argument);

template <class Work>
bool run_guarded(Work work) {
    return run_guarded([](void* closure) { (*static_cast<Work*>(closure))(); }, &work);
}

std::optional<std::uint8_t> peek(std::uintptr_t address);

/// For the signal handler: does not return where this thread is inside run_guarded.
void abandon_guarded_work();

}  // namespace mpiprof
