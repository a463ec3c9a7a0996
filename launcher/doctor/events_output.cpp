// The output of `mpiprof events`, as text and as JSON.
#include <fmt/format.h>

#include <algorithm>

#include "launcher/doctor/events.hpp"
#include "resolver/report/json.hpp"
#include "resolver/report/text_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::string availability_word(const Availability& availability) {
    if (!availability.is_known) return "";
    if (availability.obstacle) return "unavailable";
    if (availability.is_from_usage) return "by getrusage";
    return availability.is_user_only ? "user mode only" : "yes";
}

/// Descriptions run to paragraphs; their first sentence fits a table.
std::string opening_of(const std::string& description, std::size_t width) {
    const std::string sentence = description.substr(0, description.find(". "));
    return sentence.size() <= width ? sentence : sentence.substr(0, sentence.rfind(' ', width - 3)) + "...";
}

std::string source_title(const std::string& source) {
    if (source == "generic") return "perf's generic events";
    return source == "kernel" ? "Events that the kernel names" : "Events of " + source;
}

std::string event_table(std::span<const EventEntry> events, const TextStyle& style) {
    constexpr std::size_t other_columns = 20;
    std::size_t longest = 0;
    for (const EventEntry& event : events) longest = std::max(longest, event.name.size());
    const std::size_t room = std::max(style.width, longest + other_columns + 20) - longest - other_columns;
    TextTable table{.columns = {{"name"}, {"countable"}, {"what", TextColumn::Kind::text}}};
    for (const EventEntry& event : events)
        table.rows.push_back(
            {event.name, availability_word(event.availability), opening_of(event.description, room)});
    return source_title(events.front().source) + ":\n" + format_table(table, style) + '\n';
}

/// One note for each reason.
std::vector<Problem> obstacle_notes(const std::vector<EventEntry>& events) {
    std::vector<Problem> notes;
    std::vector<std::vector<std::string>> names;
    for (const EventEntry& event : events) {
        if (!event.availability.obstacle) continue;
        const auto place =
            static_cast<std::size_t>(std::ranges::find(notes, *event.availability.obstacle) - notes.begin());
        if (place == notes.size()) notes.push_back(*event.availability.obstacle);
        names.resize(notes.size());
        names[place].push_back(event.name);
    }
    for (std::size_t i = 0; i < notes.size(); ++i) {
        const std::string more =
            names[i].size() == 1 ? " is" : " and " + count_of(names[i].size() - 1, "other") + " are";
        notes[i].what = names[i].front() + more + " unavailable: " + notes[i].what;
    }
    return notes;
}

std::string mask_list(const std::string& title, const std::vector<UnitMask>& masks, const TextStyle& style) {
    if (masks.empty()) return "";
    std::size_t longest = 0;
    for (const UnitMask& mask : masks) longest = std::max(longest, mask.name.size());
    std::string text = '\n' + paint(title, Ink::bold, style) + '\n';
    for (const UnitMask& mask : masks) {
        const std::string lead = fmt::format("  {:#05x}  {:{}}  ", mask.bits, mask.name, longest);
        text += lead.size() < style.width / 2 ? wrap(mask.description, style.width, lead, lead.size())
                                              : fmt::format("  {:#05x}  {}\n", mask.bits, mask.name) +
                                                    wrap(mask.description, style.width, "         ", 9);
    }
    return text;
}

std::string mask_lists(const EventExplanation& explanation, const TextStyle& style) {
    std::vector<UnitMask> others = explanation.entry.masks;
    if (!explanation.event)
        return mask_list("It needs one or more of these unit masks, as NAME:MASK:MASK", others, style);
    const MaskMeaning& meaning = explanation.event->masks;
    std::erase_if(others, [&](const UnitMask& mask) {
        return std::ranges::count(meaning.selected, mask.name, &UnitMask::name) > 0;
    });
    return mask_list("It counts", meaning.selected, style) +
           mask_list("Its other unit masks", others, style) +
           (meaning.unknown_bits != 0
                ? "\nThe bits " + format_hex(meaning.unknown_bits) + " of the mask have no name.\n"
                : "");
}

std::string encoding_text(const Event& event) {
    const CounterCode& code = event.code;
    std::string text = fmt::format("Encoding: type {}, config {:#x}", code.type, code.config);
    if (code.config1 != 0) text += ", config1 " + format_hex(code.config1);
    text += code.exclude_kernel ? ", in user mode"
            : code.exclude_user ? ", in the kernel"
                                : ", in user mode and the kernel";
    if (event.period > 0U)
        text += ". perf takes one sample for every " + count_of(event.period.value_or(0), "event");
    return text + '.';
}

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

std::string listing_text(const EventListing& listing, bool with_unavailable, const TextStyle& style) {
    std::vector<EventEntry> shown = listing.events;
    const std::size_t hidden = std::erase_if(
        shown, [&](const EventEntry& event) { return !with_unavailable && event.availability.obstacle; });
    std::string text;
    for (auto first = shown.begin(); first != shown.end();) {
        const auto last = std::find_if(
            first, shown.end(), [&](const EventEntry& event) { return event.source != first->source; });
        text += event_table({first, last}, style);
        first = last;
    }
    for (const Problem& note : obstacle_notes(listing.events)) text += format_warning(note, style);
    for (const Problem& note : listing.notes) text += format_warning(note, style);
    return text + wrap(std::string{"`mpiprof events NAME` explains one event"} +
                           (hidden > 0 ? ", and --all lists the unavailable ones too." : "."),
                       style.width);
}

std::string explanation_text(const EventExplanation& explanation, const TextStyle& style) {
    const EventEntry& entry = explanation.entry;
    const bool is_of_pmu = entry.source != "generic" && entry.source != "kernel";
    std::string text =
        paint(printable(entry.name) + (is_of_pmu ? ", on " + entry.source : ""), Ink::bold, style) + '\n';
    if (!entry.description.empty()) text += wrap(entry.description, style.width, "  ", 2);
    text += mask_lists(explanation, style) + '\n';
    if (!explanation.caution.empty())
        text += paint(wrap(explanation.caution, style.width), Ink::warning, style) + '\n';
    if (explanation.event) text += wrap(encoding_text(*explanation.event), style.width);
    if (const auto& obstacle = entry.availability.obstacle)
        return text +
               format_warning(
                   {"it is unavailable here: " + obstacle->what, obstacle->cause, obstacle->remedy}, style);
    return text + (entry.availability.is_known
                       ? "Countable here: " + availability_word(entry.availability) + ".\n"
                       : "This host has another CPU.\n");
}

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
