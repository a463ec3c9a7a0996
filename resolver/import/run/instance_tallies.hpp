// A rank's sample of MPI instances, as the analysis of waits sees it. wrappers/rundir/instance_lines.hpp
// explains the parts.
#pragma once

#include <cstdint>
#include <string>

#include "resolver/model/tallies.hpp"
#include "wrappers/rundir/instance_lines.hpp"

namespace mpiprof {

/// One for a rank. Its sites and paths are places in the two lists below.
inline constexpr TallyKind<InstanceSample> instance_tallies{"mpi-instances"};

struct LocatedSite {
    std::string function;
    LocationId call_site;  ///< may be none
};
inline constexpr TallyKind<LocatedSite> instance_site_tallies{"mpi-instance-sites"};

/// The empty path is left out, so the first is path 1.
struct LocatedPath {
    std::uint32_t caller = 0;
    LocationId place;  ///< none for the lost part of a cut stack
};
inline constexpr TallyKind<LocatedPath> instance_path_tallies{"mpi-instance-paths"};

}  // namespace mpiprof
