// What to say of a name that is no event here.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// A few of the candidates, the most alike first. Case and punctuation do not matter.
std::vector<std::string> nearest_names(std::string_view name, std::span<const std::string> candidates);

/// With the nearest names of this host, or of the PMU that `spec` names in front of "::".
Problem unknown_event(std::string_view spec);

}  // namespace mpiprof
