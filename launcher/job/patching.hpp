// The launcher's part in --probe and `loops --measure`.
#pragma once

#include "launcher/job/job.hpp"

namespace mpiprof {

Option probe_option();

/// Throws a usage Error for a wrong --probe, and for a tool that cannot run beside probes.
PatchWishes patch_wishes(const Options& options, const ToolPlan& tool);

/// Plans for the programs and the libraries that they are linked to, once for all ranks, and says at once
/// which names fit nothing there.
void prepare_patches(const Job& job, const std::filesystem::path& run);

/// Runs the job a second time, without a profiler, and adds the times of `loops` to the first run's ranks.
/// Returns the job's exit status.
int measure_loops(Job job, const std::filesystem::path& first_run, std::vector<WishedLoop> loops);

}  // namespace mpiprof
