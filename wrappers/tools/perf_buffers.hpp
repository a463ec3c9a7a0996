// How large perf's ring buffers can be when all ranks of a host share the user's locked memory,
// and 1 GiB at most: the rings grow with ranks times CPUs, and the program needs its memory.
#pragma once

#include <cstdint>
#include <optional>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

/// Each perf maps one ring for each CPU: a power of two of pages, and one page more.
struct LockedMemory {
    std::uint64_t page_size = 4096;
    std::uint64_t cpus = 1;
    std::uint64_t user_bytes_per_cpu = 0;        ///< perf_event_mlock_kb, for all of a user's processes
    std::optional<std::uint64_t> process_bytes;  ///< ulimit -l; nothing where no limit applies
};

LockedMemory read_locked_memory();

/// The ring that each of `ranks` gets, in whatever order they start. 0 where not even a page fits.
std::uint64_t ring_bytes(const LockedMemory& memory, RankNumber ranks);

struct StackCapture {
    CallGraph call_graph = CallGraph::dwarf;
    std::uint32_t stack_size = 16384;

    bool operator==(const StackCapture&) const = default;
};

/// `wanted`, or the nearest to it of which the ring holds several samples; nothing for a useless ring.
std::optional<StackCapture> fit_capture(StackCapture wanted, std::uint64_t ring);

/// `what` is wrong for lack of locked memory: adds the cause and the remedy.
Problem locked_memory_problem(std::string what, const LockedMemory& memory, RankNumber ranks);

}  // namespace mpiprof
