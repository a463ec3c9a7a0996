// The modules of a profile: their cost, how much of it has no name, and where names came from.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// Every module with cost, then what would name the rest. With `verbose`, each candidate file and its
/// verdict.
std::string module_table(const Report& report);

/// The same for a whole profile's first metric.
std::string module_table(const ResolvedProfile& resolved, const TextStyle& style, bool verbose);

/// For a summary: the share without a name by library, the remedies, and what the marks on names mean.
std::vector<Problem> naming_findings(const Report& report);

/// The same as text.
std::string naming_notes(const Report& report);

}  // namespace mpiprof
