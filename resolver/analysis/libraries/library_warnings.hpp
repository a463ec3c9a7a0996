// What every summary says about the libraries that a run's ranks loaded.
#pragma once

#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct LoadedLibraries;
struct LibraryVerdict;

/// Fits one screen, however many ranks and libraries there are.
std::vector<Problem> library_warnings(const std::string& run_directory, const LoadedLibraries& loads);

/// One warning for all verdicts that differ only in the library.
std::vector<Problem> condense_verdicts(const std::vector<LibraryVerdict>& verdicts);

}  // namespace mpiprof
