// All steps of an import in one call.
#pragma once

#include "resolver/import/import.hpp"

namespace mpiprof {

inline Profile import_profiles(const Inputs& inputs, const Unwinder* unwinder, unsigned jobs = 0) {
    const ImportPlan plan = plan_import(inputs);
    return finish_import(plan, read_ranks(plan, {0, plan.rank_count()}, unwinder, jobs)).measured.profile;
}

}  // namespace mpiprof
