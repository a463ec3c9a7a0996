// What every summary says about the libraries that a run's ranks loaded.
#pragma once

#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

std::vector<Problem> library_warnings(const std::string& run_directory);

}  // namespace mpiprof
