// This folder is mpiprof-rank's part in probes and measured loops. Each process asks it for the patches of
// each file that it loads (patch_service.cpp), and counts into a PatchBlock, which it saves
// (patch_results.cpp). resolver/patch makes the plans, and wrappers/inject/probes applies them.
#pragma once

#include <memory>

#include "wrappers/collector/collector.hpp"
#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/patch_lines.hpp"
#include "wrappers/rundir/patch_plan.hpp"

namespace mpiprof {

std::unique_ptr<Collector> serve_patches(PatchWishes wishes, const std::filesystem::path& run,
                                         const std::filesystem::path& rank_folder, Environment& environment);

/// A module that some process has loaded. Its probes, and then its loops, have numbers in a row.
struct ServedPlan {
    ModulePlan plan;
    std::size_t first_number = 0;
};

/// The copies that a compiler has made of one function have one line.
std::vector<ProbeLine> probe_results(std::span<const ServedPlan> served, const PatchBlock& block);

std::vector<TimedLoop> loop_results(std::span<const ServedPlan> served, const PatchBlock& block);

}  // namespace mpiprof
