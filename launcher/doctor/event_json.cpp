#include "launcher/doctor/event_output.hpp"
#include "resolver/report/json.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

constexpr int events_schema = 1;

Json masks_json(const std::vector<UnitMask>& masks) {
    Json list = Json::array();
    for (const UnitMask& mask : masks)
        list.push_back(
            {{"name", mask.name}, {"bits", format_hex(mask.bits)}, {"description", mask.description}});
    return list;
}

Json entry_json(const EventEntry& entry) {
    const auto& [is_known, is_user_only, is_from_usage, obstacle] = entry.availability;
    return {{"name", entry.name},
            {"source", entry.source},
            {"description", or_null(entry.description)},
            {"unit_masks", masks_json(entry.masks)},
            {"available", is_known ? Json(!obstacle) : Json()},
            {"user_only", is_user_only},
            {"unavailable", obstacle ? Json(obstacle->what) : Json()}};
}

}  // namespace

std::string listing_json(const EventListing& listing) {
    Json events = Json::array();
    for (const EventEntry& entry : listing.events) events.push_back(entry_json(entry));
    return format_json(
        {{"schema", events_schema}, {"events", events}, {"warnings", warnings_json(listing.notes)}});
}

std::string explanation_json(const EventExplanation& explanation) {
    Json document{{"schema", events_schema}};
    document.update(entry_json(explanation.entry));
    const std::optional<Event>& event = explanation.event;
    document.update({{"counts", masks_json(event ? event->masks.selected : std::vector<UnitMask>{})},
                     {"caution", or_null(explanation.caution)},
                     {"type", event ? Json(event->code.type) : Json()},
                     {"config", event ? Json(format_hex(event->code.config)) : Json()},
                     {"period", event ? or_null(event->period) : Json()}});
    return format_json(document);
}

}  // namespace mpiprof
