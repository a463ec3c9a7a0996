// What a run's process records add to a profiler's file: which build each path was, and where
// the libraries lay that the file does not list.
#pragma once

#include <map>
#include <span>

#include "resolver/import/address_space.hpp"
#include "wrappers/rundir/process_record.hpp"

namespace mpiprof {

/// Gives `module` the identity and segments that process `pid`, or else its rank, recorded for its path.
/// Where several builds were loaded from that path, and the input does not say which, it gets none of them.
void identify_module(Module& module, std::span<const ProcessImage> images, std::uint32_t pid);

/// What the process ran last; null where it left no record.
const ProcessImage* last_image(std::span<const ProcessImage> images, std::uint32_t pid);

/// All code that the image ever had loaded. A range that held two libraries in turn has no module.
AddressSpace recorded_address_space(const ProcessImage& image);

/// The same for a few addresses, at far less cost: the calls of MPI come from few of a process's libraries.
class CallSites {
public:
    CallSites(std::span<const ProcessImage> images, Interner& tables) : images_{images}, tables_{tables} {}

    /// None where no module is known to lie.
    LocationId locate(std::uint32_t pid, ReturnAddress return_address);

private:
    std::span<const ProcessImage> images_;
    Interner& tables_;
    std::map<const Load*, ModuleId> modules_;
};

/// Whether the file is a container's runtime or one of its helpers, and so no part of the rank's program.
bool is_container_helper(std::string_view path, std::span<const ProcessImage> images);

}  // namespace mpiprof
