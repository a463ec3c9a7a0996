// The data of the HTML page, pruned so that the file stays small at any number of ranks.
#pragma once

#include <string>

#include "resolver/report/report.hpp"

namespace mpiprof {

/// Makes a view hold all that the page shows.
void ask_for_page(View& view);

/// JSON, for the scripts in page/. It is no stable interface.
std::string page_data(const Report& report);

}  // namespace mpiprof
