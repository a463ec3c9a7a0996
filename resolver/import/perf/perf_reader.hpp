// Reads perf.data: as a file or from a pipe, plain or compressed, finished or not.
#pragma once

#include "resolver/import/recording.hpp"

namespace mpiprof {

bool is_perf_data(Bytes start);
void read_perf_data(const ProfileSource& source, Recording& recording);

}  // namespace mpiprof
