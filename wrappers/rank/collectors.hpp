// The collectors that belong to no tool. wrappers/collector/collector.hpp says what a collector is.
#pragma once

#include "wrappers/collector/file_writer.hpp"
#include "wrappers/tools/recording.hpp"

namespace mpiprof {

/// Ends a recording before it passes --max-size or fills the disk.
std::unique_ptr<Collector> limit_size(ToolRecording& recording, const ToolContext& context);

/// Saves the times of MPI calls from shared memory, as mpi.<pid>.txt. It sets `context.mpi`.
std::unique_ptr<Collector> collect_mpi_times(ToolContext& context, Environment& environment);

/// The same, but it saves nothing: only the rank's state needs the calls.
std::unique_ptr<Collector> follow_mpi_calls(ToolContext& context, Environment& environment);

/// Follows the counts of those calls over time. It needs `context.mpi`.
std::unique_ptr<Collector> follow_mpi_course(const ToolContext& context);

/// Divides the wall time of the main thread, and samples it where it is blocked.
std::unique_ptr<Collector> watch_main_thread(const ToolContext& context);

/// Appends the loads that each process reports to process.<pid>.txt, and checks them against the plan.
std::unique_ptr<Collector> collect_loads(const Plan& plan, const std::filesystem::path& rank_folder,
                                         FileWriter& writer);

}  // namespace mpiprof
