// The fields of the JSON report that belong to one tool. docs/more-tools.md lists them.
#pragma once

#include "resolver/model/tool_results.hpp"
#include "resolver/report/json.hpp"

namespace mpiprof {

void add_tool_results(Json& document, const ToolResults& results);

}  // namespace mpiprof
