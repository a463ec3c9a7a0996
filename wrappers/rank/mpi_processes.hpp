// What other collectors may know of the rank's MPI while it runs: how long each process has been in it, and
// what each thread is waiting for. ToolContext::mpi leads here, and is null where MPI calls are not timed.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/collector/slices.hpp"
#include "wrappers/rundir/mpi_block.hpp"

namespace mpiprof {

/// A process from its first MPI call on. After its end it stays until the next flush.
struct MpiProcess {
    std::uint32_t pid = 0;  ///< as it sees that itself
    pid_t host_pid = 0;     ///< as this host sees it
    SharedMemory<MpiBlock> block;
    Moment last_alive = std::chrono::steady_clock::now();

    const MpiThread& main_thread() const { return block->threads.front(); }
};

struct MpiProcesses {
    std::list<MpiProcess> all;  ///< the oldest first
};

struct MpiThreadTime {
    std::int64_t mpi_ns = 0;  ///< with polling loops, and with the open call so far. Pauses do not stop it
    std::int64_t startup_ns = 0;
    bool is_inside = false;  ///< in a call, or between two polls of a loop
};

/// It reads one cache line. For a process that has ended, `now` is the time of its end.
MpiThreadTime time_in_mpi(const MpiThread& thread, Moment now);

/// The main thread's time in the calls of MPI-IO, with the open one so far.
std::int64_t time_in_file_calls(const MpiBlock& block, Moment now);

/// A polling loop is one call, since its first poll.
struct OpenMpiCall {
    std::int32_t tid = 0;
    bool is_of_main_thread = false;
    MpiSiteKey site = 0;
    Moment started;
    bool is_polling = false;
    std::vector<MpiOperation> operations;  ///< of a wait, also those that have completed inside it
    bool has_unknown_operations = false;
};

struct MpiState {
    std::vector<OpenMpiCall> calls;
    std::vector<MpiOperation> requests;  ///< started, and not yet completed by a wait or a test
    std::vector<MpiCommunicator> communicators;
    std::uint64_t progress = 0;  ///< rises with each call that returns, but for a poll that finds nothing
};

/// The program goes on meanwhile, so the parts agree with each other only if `progress` has not changed by
/// the next look. The block itself has the peers' channels, and the facts about the whole process.
MpiState mpi_state(const MpiBlock& block, Moment now);

}  // namespace mpiprof
