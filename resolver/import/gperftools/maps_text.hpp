// The list of mappings that ends a gperftools profile.
#pragma once

#include <string_view>

#include "resolver/import/address_space.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof {

/// The executable mappings of `text`, completed by what the run recorded of the process.
/// The text shows only the end of the run, when MPI has unloaded its plug-ins. Where two libraries had the
/// same addresses in turn, it decides only if it says that nothing was unloaded meanwhile.
AddressSpace read_maps_text(std::string_view text, const ProfileSource& source, Interner& tables);

}  // namespace mpiprof
