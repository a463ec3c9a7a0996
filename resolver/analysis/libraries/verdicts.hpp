// What is wrong or surprising about the libraries of a census, one library at a time.
#pragma once

#include <string>
#include <vector>

#include "resolver/import/loads/census.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct LibraryVerdict {
    /// The gravest first.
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

/// The gravest first, and about libraries that `match` takes. Of the first kinds a library gets only one.
std::vector<LibraryVerdict> judge_libraries(const LibraryCensus& census, const std::string& match = "");

}  // namespace mpiprof
