// All steps of an import in one call.
#pragma once

#include "resolver/import/import.hpp"

namespace mpiprof {

inline Profile import_profiles(const Inputs& inputs, const Unwinder* unwinder, unsigned jobs = 0) {
    const Importer importer{inputs};
    return importer.finish(importer.read(0, importer.rank_count(), unwinder, jobs));
}

}  // namespace mpiprof
