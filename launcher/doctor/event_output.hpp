// The findings of `mpiprof events` as text and as JSON.
#pragma once

#include "launcher/doctor/event_guide.hpp"
#include "resolver/report/layout.hpp"

namespace mpiprof {

/// Without `with_unavailable`, what cannot be counted is only summed up.
std::string listing_text(const EventListing& listing, bool with_unavailable, const TextStyle& style);
std::string listing_json(const EventListing& listing);

std::string explanation_text(const EventExplanation& explanation, const TextStyle& style);
std::string explanation_json(const EventExplanation& explanation);

}  // namespace mpiprof
