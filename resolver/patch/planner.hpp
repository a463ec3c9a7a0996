// This folder plans the patches of one file, for --probe and `loops --measure`;
// wrappers/rundir/patch_code.hpp says what a patch is. probe_plans.cpp finds the functions, and
// loop_plans.cpp makes the variants of a loop. Both ask patch_site.hpp whether a jump can be put there, and
// write with code_writer.hpp.
//
// What cannot be shown to be safe is refused, with the reason.
#pragma once

#include "resolver/symbols/module_store.hpp"
#include "wrappers/rundir/patch_plan.hpp"

namespace mpiprof {

SymbolSearch search_for(const PatchWishes& wishes);

/// As the runtime tells it of the loaded file.
std::string build_mark_of(const ElfFile& file);

/// A file that cannot be read gets an empty plan. Safe from several threads.
ModulePlan plan_patches(const std::string& path, const PatchWishes& wishes, ModuleStore& modules);

/// `mpiprof --plan-patches`: answers mpiprof-rank until that hangs up. Returns the exit status.
int serve_plans(int socket);

// The two parts of a plan.
void plan_probes(ModulePlan& plan, const PatchWishes& wishes, const ModuleFiles& files,
                 const SymbolSearch& search);
PlannedLoop plan_loop(const WishedLoop& wish, const ElfFile& file);

}  // namespace mpiprof
