// The comparison of two profiles, as text and as JSON.
#pragma once

#include <optional>
#include <string>

#include "resolver/analysis/costs/difference.hpp"
#include "resolver/report/layout.hpp"

namespace mpiprof {

/// `top` is as in Report.
std::string difference_text(const Difference& difference, std::optional<std::size_t> top,
                            const TextStyle& style);
std::string difference_json(const Difference& difference, std::optional<std::size_t> top);

/// "+12.5%", "new" or "gone"
std::string relative_change(const Change& change);

}  // namespace mpiprof
