// Which of the loader's rules chose a library: as the auditor saw it, or else inferred from paths and tags.
#pragma once

#include <string>
#include <string_view>

#include "resolver/model/measurements.hpp"
#include "wrappers/rundir/process_record.hpp"

namespace mpiprof {

/// `load` is one of the image's.
FoundBy find_rule(const ProcessImage& image, const Load& load);

/// As JSON spells it; empty for unknown.
std::string rule_name(SearchRule rule);

/// "DT_RPATH of a.out", "ld.so.cache".
std::string describe_rule(const FoundBy& found);

/// Whether the loader looks for `file` when it searches the folders of `list`.
bool search_reaches(std::string_view list, const std::string& file);

}  // namespace mpiprof
