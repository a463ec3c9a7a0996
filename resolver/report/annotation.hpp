// One function's source lines and instructions, with their costs.
#pragma once

#include <string>

#include "resolver/analysis/costs/function_detail.hpp"
#include "resolver/model/listing.hpp"
#include "resolver/report/report.hpp"

namespace mpiprof {

struct Annotation {
    FunctionId function;
    std::vector<LocationCost> costs;
    std::optional<Listing> listing;  ///< where instructions are wanted
};

bool has_source_lines(const Symbols& symbols, const Annotation& annotation);

std::string annotation_text(const Report& report, const Annotation& annotation);

}  // namespace mpiprof
