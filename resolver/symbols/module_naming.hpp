// Names the locations of one module, in the way that its kind allows.
#pragma once

#include <span>

#include "resolver/symbols/cost_shares.hpp"
#include "resolver/symbols/function_table.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

struct NamingTask {
    const Profile& profile;
    ModuleId id;
    std::span<const LocationId> locations;
    ModuleStore& store;
    const CostShares& shares;

    /// Of the whole profile. The task fills in its own locations, with the ids of its ModuleNames.
    Table<Location, ResolvedLocation>& resolved;

    const Module& module() const { return profile.modules[id]; }
};

/// A program, a library, the vdso, or a kernel whose image was found.
ModuleNames name_from_files(const NamingTask& task, const ModuleFiles& files);

/// From its image, else from the kernel that runs here.
ModuleNames name_kernel(const NamingTask& task);

/// Generated code, from its perf-PID.map; and addresses in no mapping.
ModuleNames name_code_without_file(const NamingTask& task);

}  // namespace mpiprof
