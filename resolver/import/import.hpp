// Reads run directories and profilers' own files into one profile. It opens no ELF file.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/inputs.hpp"
#include "resolver/model/profile.hpp"
#include "resolver/model/unwinder.hpp"
#include "wrappers/message/progress.hpp"

namespace mpiprof {

/// The result does not depend on `jobs`. Without an unwinder, perf's copied stacks count as cut.
/// What is damaged or missing is marked so in its rank, with a warning. Throws an Error only where
/// nothing at all can be read.
Profile import_profiles(const Inputs& inputs, const Unwinder* unwinder, unsigned jobs = 0,
                        Progress& progress = Progress::silent());

}  // namespace mpiprof
