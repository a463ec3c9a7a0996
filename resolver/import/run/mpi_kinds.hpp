// The tallies of MPI calls beyond the main thread's times, which are `mpi_tallies`.
#pragma once

#include "resolver/import/kinds.hpp"
#include "resolver/import/recording.hpp"
#include "wrappers/rundir/mpi_record.hpp"

namespace mpiprof {

/// The calls of all threads but the main one. They do not count against its wall time.
inline constexpr TallyKind<MpiTiming> mpi_thread_tallies{"mpi-thread-calls"};

/// Of a site that has moved data, or has waited for small messages.
struct SiteTraffic {
    std::string function;
    LocationId call_site;  ///< may be none
    bool is_of_main_thread = true;
    MpiTraffic traffic;
};
inline constexpr TallyKind<SiteTraffic> traffic_tallies{"mpi-traffic"};

/// A line of Python that calls MPI through mpi4py.
struct ScriptCaller {
    std::uint32_t timing = 0;  ///< the place of its site among the rank's `mpi_tallies`
    LocationId line;
    std::int64_t wall_ns = 0;
};
inline constexpr TallyKind<ScriptCaller> script_caller_tallies{"mpi-script-callers"};

/// A call of the main thread that never returned. It has no `line`, since Python is asked only afterwards.
inline constexpr TallyKind<ScriptCaller> unreturned_tallies{"mpi-unreturned"};

/// One for each process that started MPI. Its peers have the numbers that the report gives to ranks.
struct ProcessPeers {
    MpiArguments arguments{};
    std::vector<PeerTraffic> peers;
};
inline constexpr TallyKind<ProcessPeers> peer_tallies{"mpi-peers"};

/// Adds all of these. The rank's number and parent must be known.
void add_mpi_tallies(const MpiRecord& record, std::span<const ProcessImage> images, Recording& recording);

}  // namespace mpiprof
