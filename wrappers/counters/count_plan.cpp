#include <algorithm>
#include <array>

#include "wrappers/counters/counter.hpp"
#include "wrappers/counters/event.hpp"

namespace mpiprof {
namespace {

constexpr const char* default_events =
    "task-clock,cycles,instructions,branches,branch-misses,cache-references,cache-misses,page-faults,"
    "context-switches";

struct KnownRatio {
    std::string name;
    std::string numerator;
    std::string denominator;
    bool is_share = true;
};

std::vector<KnownRatio> known_ratios() {
    std::vector<KnownRatio> ratios{{"IPC", "instructions", "cycles", false},
                                   {"branch-miss-rate", "branch-misses", "branches"},
                                   {"cache-miss-rate", "cache-misses", "cache-references"},
                                   {"frontend-stall-rate", "stalled-cycles-frontend", "cycles"},
                                   {"backend-stall-rate", "stalled-cycles-backend", "cycles"},
                                   {"major-fault-rate", "major-faults", "page-faults"}};
    // The misses of each cache follow its accesses.
    const std::span<const GenericEvent> events = generic_events();
    for (std::size_t i = 1; i < events.size(); ++i) {
        const std::string& name = events[i].name;
        if (name.ends_with("-misses") && std::ranges::count(ratios, name, &KnownRatio::numerator) == 0)
            ratios.push_back({name.substr(0, name.size() - 2) + "-rate", name, events[i - 1].name});
    }
    return ratios;
}

/// The generic event that this one stands for; else empty.
std::string_view generic_name(const Event& event) {
    using Synonym = std::pair<std::string_view, std::string_view>;
    static constexpr std::array synonyms{Synonym{"UNHALTED_CORE_CYCLES", "cycles"},
                                         Synonym{"CPU_CLK_UNHALTED", "cycles"},
                                         Synonym{"CYCLES_NOT_IN_HALT", "cycles"},
                                         Synonym{"CPU_CYCLES", "cycles"},
                                         Synonym{"INSTRUCTION_RETIRED", "instructions"},
                                         Synonym{"INSTRUCTIONS_RETIRED", "instructions"},
                                         Synonym{"INST_RETIRED", "instructions"},
                                         Synonym{"RETIRED_INSTRUCTIONS", "instructions"},
                                         Synonym{"BR_INST_RETIRED", "branches"},
                                         Synonym{"RETIRED_BRANCH_INSTRUCTIONS", "branches"},
                                         Synonym{"BR_RETIRED", "branches"},
                                         Synonym{"BR_MISP_RETIRED", "branch-misses"},
                                         Synonym{"RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED", "branch-misses"},
                                         Synonym{"BR_MIS_PRED_RETIRED", "branch-misses"}};
    if (const GenericEvent* generic = find_generic_event(event.code)) return generic->name;
    // Another mask, or a threshold as in INST_RETIRED:c=1, makes it count something else.
    if (!event.cpu_event || !std::ranges::all_of(event.masks.selected, &UnitMask::is_default) ||
        event.name.find('=') != std::string::npos) {
        return {};
    }
    const auto* const synonym = std::ranges::find(synonyms, event.cpu_event->name, &Synonym::first);
    return synonym != synonyms.end() ? synonym->second : std::string_view{};
}

std::string mode_suffix(const CounterCode& code) {
    return code.exclude_kernel ? ":u" : code.exclude_user ? ":k" : "";
}

void join_groups(CountPlan& plan, std::size_t first, std::size_t second) {
    const std::size_t kept = std::min(plan.groups[first], plan.groups[second]);
    const std::size_t dissolved = std::max(plan.groups[first], plan.groups[second]);
    std::ranges::replace(plan.groups, dissolved, kept);
}

template <class Visit>
void for_each_pair(const CountPlan& plan, const Visit& visit) {
    for (std::size_t first = 0; first < plan.events.size(); ++first) {
        for (std::size_t second = 0; second < plan.events.size(); ++second) visit(first, second);
    }
}

void add_ratio(CountPlan& plan, const KnownRatio& ratio, std::span<const std::string_view> generic_names) {
    for_each_pair(plan, [&](std::size_t above, std::size_t below) {
        if (generic_names[above] != ratio.numerator || generic_names[below] != ratio.denominator) return;
        const std::string modes = mode_suffix(plan.events[above].code);
        if (modes != mode_suffix(plan.events[below].code)) return;
        if (std::ranges::count(plan.ratios, ratio.name + modes, &RatioRule::name) > 0) return;
        plan.ratios.push_back(
            {ratio.name + modes, plan.events[above].name, plan.events[below].name, ratio.is_share});
        join_groups(plan, above, below);
    });
}

}  // namespace

CountPlan plan_counts(std::span<const std::string> lists) {
    std::vector<ListedEvent> listed = lists.empty()
                                          ? parse_event_lists(std::array<std::string, 1>{default_events})
                                          : parse_event_lists(lists);
    std::erase_if(listed,
                  [](const ListedEvent& event) { return event.spec == wall_time_event; });  // always there
    CountPlan plan;
    std::vector<std::string_view> generic_names;
    for (const ListedEvent& event : listed) {
        plan.groups.push_back(plan.events.size());
        generic_names.push_back(generic_name(plan.events.emplace_back(resolve_event(event.spec))));
    }
    // Software events never compete, and a group of them is read with one system call.
    for_each_pair(plan, [&](std::size_t first, std::size_t second) {
        const bool are_software =
            is_software_event(plan.events[first].code) && is_software_event(plan.events[second].code);
        if (listed[first].group == listed[second].group && (listed[first].group != 0 || are_software))
            join_groups(plan, first, second);
    });
    const auto clock = std::ranges::find_if(plan.events, is_clock_event, &Event::code);
    if (clock != plan.events.end()) plan.ratios.push_back({"CPUs-used", clock->name, wall_time_event, false});
    for (const KnownRatio& ratio : known_ratios()) add_ratio(plan, ratio, generic_names);
    return plan;
}

}  // namespace mpiprof
