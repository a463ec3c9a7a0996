// The failures of valgrind itself, as its log shows them.
#pragma once

#include <optional>
#include <string_view>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

struct ValgrindTrouble {
    Problem problem;
    bool lost_profile = false;
};

std::optional<ValgrindTrouble> recognise_valgrind_trouble(std::string_view log);

}  // namespace mpiprof
