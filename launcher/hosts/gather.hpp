// Copies into the run directory what only the nodes have: the ranks' files, and the libraries that they ran.
#pragma once

#include <filesystem>
#include <optional>

#include "launcher/hosts/agents.hpp"
#include "wrappers/rundir/run_record.hpp"

namespace mpiprof {

struct Gathering {
    std::size_t ranks = 0;               ///< that arrived
    std::optional<Problem> failure;      ///< files may be left on the nodes: where, and how to retry
    std::optional<Problem> uninstalled;  ///< some hosts have no mpiprof, so their ranks never started
    ChildEnd end;                        ///< of the last launch
};

/// Asks the hosts only if ranks are missing from `run`. A host's copy is removed once all of it is here.
Gathering gather_ranks(const std::filesystem::path& run, const RunRecord& record, const Route& route);

/// Copies into `run` each object that a rank loaded and that this host lacks, or has in another build.
/// Returns a warning where the hosts cannot be asked.
std::optional<Problem> gather_objects(const std::filesystem::path& run, const Route& route);

/// Does both for an earlier job, and takes the old failures out of its record. Returns the number of ranks
/// that arrived. Throws an Error where something is still missing.
std::size_t gather_again(const std::filesystem::path& run, const Route& route);

/// Makes `view`, an empty folder, look like the run of a job that may still be running, with the present
/// records of the ranks that write to their hosts' own folders. It changes nothing there. Returns what went
/// wrong.
std::vector<Problem> gather_states(const std::filesystem::path& run, const std::filesystem::path& view,
                                   const Route& route);

/// Outside an allocation, each launch gets nodes of its own.
bool gets_new_nodes(const LaunchLine& line);

/// The launcher's line of an earlier job. Throws an Error where mpiprof started no launcher for it.
std::vector<std::string> recorded_launch_line(const std::filesystem::path& run);

}  // namespace mpiprof
