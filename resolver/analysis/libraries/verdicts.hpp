// resolver/analysis/libraries answers "did every rank load the library that I meant?". From the recorded
// loads it makes a verdict for each library that is wrong or surprising, with the cause and a remedy.
// library_warnings.hpp shortens those for a summary, and listing.hpp lists every library for `mpiprof libs`.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/loads/libraries.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct LibraryVerdict {
    /// The most serious first.
    enum class Kind {
        not_started,
        disagreement,
        passed_over,
        unexpected,
        damaged,
        unseen,
        never_loaded,
        shadowed,
        forwarded
    };

    Kind kind{};
    std::string name;  ///< of the library
    Ranks ranks;
    Problem problem;

    /// What `libs --check` fails on.
    bool ranks_disagree() const { return kind <= Kind::disagreement; }
};

/// The most serious first, and about libraries that `match` takes. Of the first kinds a library gets only
/// one.
std::vector<LibraryVerdict> judge_libraries(const LoadedLibraries& loads, const std::string& match = "");

}  // namespace mpiprof
