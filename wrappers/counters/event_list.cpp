#include <algorithm>

#include "wrappers/counters/event.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

Error malformed_list(std::string_view list) {
    return usage_error("--event cannot be " + shell_quote(list),
                       "give names between commas, and braces around those to count together, as in\n"
                       "-e 'task-clock,{cycles:u,instructions:u}'");
}

/// Each event is followed by a comma or the end, once its group is closed.
void parse_event_list(std::string_view list, int& groups, std::vector<ListedEvent>& events) {
    bool in_group = false;
    bool expects_event = true;
    for (const std::string_view piece : event_list_pieces(list)) {
        const bool follows_event = piece == "," || piece == "}";
        if (follows_event == expects_event || piece == (in_group ? "{" : "}")) throw malformed_list(list);
        if (piece == "{") ++groups;
        if (piece == "{" || piece == "}") {
            in_group = !in_group;
            continue;
        }
        expects_event = piece == ",";
        if (!expects_event && std::ranges::count(events, piece, &ListedEvent::spec) == 0)
            events.push_back({std::string{piece}, in_group ? groups : 0});
    }
    if (in_group || expects_event) throw malformed_list(list);
}

}  // namespace

std::vector<std::string_view> event_list_pieces(std::string_view list) {
    std::vector<std::string_view> pieces;
    const auto add_name = [&](std::string_view name) {
        const std::size_t first = name.find_first_not_of(' ');
        if (first != std::string_view::npos)
            pieces.push_back(name.substr(first, name.find_last_not_of(' ') + 1 - first));
    };
    std::size_t start = 0;
    bool in_terms = false;  // the commas of cpu/event=0x3c,umask=1/ separate no events
    for (std::size_t i = 0; i < list.size(); ++i) {
        if (list[i] == '/') in_terms = !in_terms;
        if (in_terms || (list[i] != ',' && list[i] != '{' && list[i] != '}')) continue;
        add_name(list.substr(start, i - start));
        pieces.push_back(list.substr(i, 1));
        start = i + 1;
    }
    add_name(list.substr(start));
    return pieces;
}

std::vector<ListedEvent> parse_event_lists(std::span<const std::string> lists) {
    std::vector<ListedEvent> events;
    int groups = 0;
    for (const std::string& list : lists) parse_event_list(list, groups, events);
    return events;
}

std::optional<OprofileSpec> parse_oprofile_spec(std::string_view spec) {
    const std::size_t after_pmu = spec.find("::") == std::string_view::npos ? 0 : spec.find("::") + 2;
    std::vector<std::string_view> fields = split(spec.substr(after_pmu), ':');
    const auto count = fields.size() > 1 ? parse_integer<std::uint64_t>(fields[1]) : std::nullopt;
    // 4:192 is perf's way to give a type and a code.
    if (!count || parse_event_number(fields[0])) return std::nullopt;

    constexpr std::size_t most_fields = 5;
    if (fields.size() == 2) fields.emplace_back();
    fields.resize(std::max(fields.size(), most_fields), "1");
    const auto is_switch = [](std::string_view field) { return field == "0" || field == "1"; };
    if (fields.size() > most_fields || !is_switch(fields[3]) || !is_switch(fields[4]) ||
        (fields[3] == "0" && fields[4] == "0")) {
        throw usage_error(shell_quote(spec) + " is not in OProfile's form",
                          "write NAME:count[:unitmask[:kernel[:user]]], with 0 or 1 for kernel and user, "
                          "and 1 for at least one");
    }
    return OprofileSpec{.name = std::string{spec.substr(0, after_pmu + fields[0].size())},
                        .count = *count,
                        .unit_mask = std::string{fields[2]},
                        .kernel = fields[3] == "1",
                        .user = fields[4] == "1"};
}

std::optional<std::uint64_t> parse_event_number(std::string_view text) {
    const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
    return is_hex ? parse_integer<std::uint64_t>(text.substr(2), 16) : parse_integer<std::uint64_t>(text);
}

}  // namespace mpiprof
