// What `mpiprof events` finds out, and its text and JSON: which events there are, and what one counts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resolver/report/layout.hpp"
#include "wrappers/counters/event.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// Whether this user can count an event on this host.
struct Availability {
    bool is_known = true;  ///< not for another CPU's event
    bool is_user_only = false;
    bool is_from_usage = false;
    std::optional<Problem> obstacle;
};

struct EventEntry {
    std::string name;
    std::string source;  ///< "generic", "kernel", or libpfm4's name for the PMU
    std::string description;
    std::vector<UnitMask> masks;
    Availability availability;
};

struct EventListing {
    std::vector<EventEntry> events;
    std::vector<Problem> notes;
};

/// Those of this host, or of one PMU. Throws an Error for a PMU that libpfm4 does not know.
EventListing list_events(const std::optional<std::string>& pmu);

struct EventExplanation {
    EventEntry entry;
    std::optional<Event> event;  ///< nothing where the name still needs a unit mask
    std::string caution;         ///< where the mask does not count what it may seem to
};

/// Throws an Error with the nearest names.
EventExplanation explain_event(const std::string& spec, const std::optional<std::string>& pmu);

/// Without `with_unavailable`, what cannot be counted is only summed up.
std::string listing_text(const EventListing& listing, bool with_unavailable, const TextStyle& style);
std::string listing_json(const EventListing& listing);

std::string explanation_text(const EventExplanation& explanation, const TextStyle& style);
std::string explanation_json(const EventExplanation& explanation);

}  // namespace mpiprof
