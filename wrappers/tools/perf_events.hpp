// The lists of --event, as `perf record` needs them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// libpfm4's and OProfile's names become codes, and the rest stays. Throws an Error for a wrong mask.
std::string spell_for_perf(std::string_view list);

/// For the first event that this host cannot count.
std::optional<Problem> find_unavailable_event(std::string_view list);

/// For the first name that mpiprof does not know. perf knows more, so ask only when it has refused one.
std::optional<Problem> find_unknown_event(std::string_view list);

}  // namespace mpiprof
