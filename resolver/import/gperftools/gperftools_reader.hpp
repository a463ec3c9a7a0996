// Reads gperftools' CPU profiles: a header, counted stacks and a trailer in the program's word size,
// and then /proc/self/maps as text.
#pragma once

#include "resolver/import/recording.hpp"

namespace mpiprof {

bool is_gperftools_profile(Bytes start);
void read_gperftools_profile(const ProfileSource& source, Recording& recording);

}  // namespace mpiprof
