// Reads what memcheck writes with --xml=yes.
#pragma once

#include <string_view>

#include "resolver/model/tool_results.hpp"

namespace mpiprof {

struct MemcheckLog {
    std::vector<MemoryError> errors;  ///< without ranks
    bool finished = false;
};

/// Of a cut or damaged file it gives the errors before the damage.
MemcheckLog parse_memcheck_xml(std::string_view xml);

}  // namespace mpiprof
