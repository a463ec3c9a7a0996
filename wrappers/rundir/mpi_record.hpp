// The times and messages of MPI calls, as measured inside each process: mpi.<pid>.txt.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/rundir/mpi_sizes.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {

/// A line of Python, with its part of a site's time.
struct ScriptCall {
    std::string function;
    std::string file;
    std::int64_t line = 0;
    std::int64_t wall_ns = 0;
};

struct TimedMpiCall {
    std::string function;              ///< "MPI_Barrier", whichever binding was called
    std::uint64_t return_address = 0;  ///< a run-time address in that process; 0 where not kept
    bool is_of_main_thread = true;
    std::int64_t calls = 0;
    std::int64_t wall_ns = 0;
    MpiTraffic traffic;
    std::vector<ScriptCall> script_calls;
};

struct MessageTotal {
    std::int64_t count = 0;
    std::int64_t bytes = 0;
};

/// What one rank has done to another.
struct PeerTraffic {
    std::int64_t peer = 0;  ///< in MPI_COMM_WORLD
    MessageTotal sent;
    MessageTotal put;  ///< written into its windows
    MessageTotal got;  ///< read from them
};

/// Whether a process's messages were measured.
enum class MpiArguments {
    not_read,     ///< it never started MPI, or the record is older than this measurement
    unknown_abi,  ///< its library's handles are of an unknown kind
    partly_read,  ///< it had more peers, requests or communicators than there is room for
    read,
};

struct MpiRecord {
    std::uint32_t pid = 0;
    std::optional<std::int64_t> so_far_ns;  ///< the time that it covers, unless the process has ended
    std::int64_t world_size = 0;            ///< 0 where not known
    std::int64_t world_rank = 0;
    MpiArguments arguments{};
    std::vector<TimedMpiCall> calls;
    std::vector<TimedMpiCall> open_calls;  ///< of any thread; they are among `calls` too
    std::vector<PeerTraffic> peers;
};

/// Throws an Error.
void write_mpi_record(const std::filesystem::path& rank_folder, const MpiRecord& mpi);

/// Of all processes in a rank's folder. None where a killed process saved its record too long before its
/// end. Throws an Error where one is damaged: a part of the times would pass for all.
std::vector<MpiRecord> read_mpi_records(const RankFolder& folder, std::optional<std::int64_t> rank_wall_ns);

/// The size of MPI_COMM_WORLD as MPI itself saw it; the largest, where several processes started MPI.
std::optional<std::uint32_t> read_world_size(const RankFolder& folder);

}  // namespace mpiprof
