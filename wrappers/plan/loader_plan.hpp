// The part of the plan that steers the dynamic loader on each rank.
#pragma once

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

struct LoaderPlan {};

void add_loader_plan(Record& record, const LoaderPlan& plan);
LoaderPlan read_loader_plan(const Record& record);

}  // namespace mpiprof
