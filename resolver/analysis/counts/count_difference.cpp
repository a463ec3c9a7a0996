#include "resolver/analysis/counts/count_difference.hpp"

#include <algorithm>
#include <cmath>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Null where the scope has no count of the event.
const Figure* count_in(const CountedScope& scope, const std::string& event) {
    const auto figure = std::ranges::find(scope.figures, event, &Figure::name);
    return figure != scope.figures.end() && figure->total && !figure->is_ratio() ? &*figure : nullptr;
}

Cost total_in(const Figure* figure) {
    return figure != nullptr ? std::llround(figure->total.value_or(0)) : 0;
}

/// The change is noise where the repetitions of the two runs overlap.
Change change_between(const Figure* before, const Figure* after) {
    Change change{total_in(before), total_in(after)};
    if (before == nullptr || after == nullptr) return change;
    const auto [lower, higher] =
        change.difference() > 0 ? std::pair{before, after} : std::pair{after, before};
    change.noise = std::ranges::max(lower->by_repetition) - lower->total.value_or(0) +
                   higher->total.value_or(0) - std::ranges::min(higher->by_repetition);
    return change;
}

std::vector<CountChange> changed_events(const Counts& before, const Counts& after) {
    std::vector<CountChange> changes;
    for (const Figure& figure : before.program.figures) {
        const Figure* const first = count_in(before.program, figure.name);
        const Figure* const second = count_in(after.program, figure.name);
        if (first == nullptr || second == nullptr) continue;
        changes.push_back({figure.name, figure.unit == FigureUnit::nanoseconds ? "ns" : "events",
                           change_between(first, second)});
    }
    return changes;
}

const CountChange& choose_event(const std::vector<CountChange>& events,
                                const std::optional<std::string>& name) {
    if (events.empty()) {
        throw Error{{.what = "one of the two runs counted nothing on these ranks",
                     .remedy = "`mpiprof report` on each says which, and why"}};
    }
    if (!name) return events.size() > 1 ? events[1] : events[0];
    std::vector<std::string> names;
    for (const CountChange& event : events) {
        if (event.name == *name) return event;
        names.push_back(event.name);
    }
    throw usage_error("'" + *name + "' is not an event that both runs counted",
                      "choose from " + join(names, ", "));
}

/// A region that only one run has is new or gone. One that lacks the event is left out.
std::vector<CountChange> changed_regions(const Counts& before, const Counts& after, const Metric& event) {
    std::vector<CountChange> changes;
    const auto add = [&](const CountedScope& region, const Figure* first, const Figure* second) {
        changes.push_back({join(region.path, "/"), event.unit, change_between(first, second)});
    };
    for (const CountedScope& region : before.regions) {
        const Figure* const first = count_in(region, event.name);
        const auto later = std::ranges::find(after.regions, region.path, &CountedScope::path);
        const bool is_gone = later == after.regions.end();
        const Figure* const second = is_gone ? nullptr : count_in(*later, event.name);
        if (first != nullptr && (second != nullptr || is_gone)) add(region, first, second);
    }
    for (const CountedScope& region : after.regions) {
        const Figure* const second = count_in(region, event.name);
        if (second != nullptr && std::ranges::count(before.regions, region.path, &CountedScope::path) == 0)
            add(region, nullptr, second);
    }
    std::ranges::stable_sort(changes, std::greater{},
                             [](const CountChange& row) { return row.count.importance(); });
    return changes;
}

void add_doubts(Difference& difference, const Counts& own, const Counts& other, const std::string& ordinal) {
    std::vector<std::string> unpaired;
    std::vector<std::string> narrower;
    for (const Figure& figure : own.program.figures) {
        if (count_in(own.program, figure.name) == nullptr) continue;
        const Figure* const partner = count_in(other.program, figure.name);
        if (partner == nullptr) unpaired.push_back(figure.name);
        if (partner != nullptr && figure.user_only && !partner->user_only) narrower.push_back(figure.name);
    }
    std::vector<RankNumber> lacking;
    for (std::size_t i = 0; i < own.ranks.size(); ++i) {
        if (!own.ranks[i].is_complete || !count_in(own.program, difference.metric.name)->by_rank[i])
            lacking.push_back(own.ranks[i].number);
    }
    if (!lacking.empty()) difference.warnings.push_back(incomplete_ranks(ordinal, lacking));
    if (!unpaired.empty()) {
        difference.warnings.push_back({.what = "only the " + ordinal + " run counted " + join(unpaired, ", "),
                                       .remedy = "record both with the same -e, on the same kind of host"});
    }
    if (!narrower.empty()) {
        difference.warnings.push_back(
            {.what = "only the " + ordinal + " run leaves the kernel's part out of " + join(narrower, ", "),
             .remedy = "count user mode in both, as in -e " + narrower.front() + ":u"});
    }
}

std::size_t ranks_that_counted(const Counts& counts, const std::string& event) {
    return static_cast<std::size_t>(std::ranges::count_if(
        count_in(counts.program, event)->by_rank, [](const auto& value) { return value.has_value(); }));
}

}  // namespace

Difference compare_counts(const Counts& before, const Counts& after,
                          const std::optional<std::string>& event) {
    const std::vector<CountChange> events = changed_events(before, after);
    const CountChange& chosen = choose_event(events, event);
    Difference difference{.metric = {chosen.name, chosen.unit},
                          .ranks_before = ranks_that_counted(before, chosen.name),
                          .ranks_after = ranks_that_counted(after, chosen.name),
                          .total = chosen.count,
                          .events = events};
    difference.regions = changed_regions(before, after, difference.metric);
    add_doubts(difference, before, after, "first");
    add_doubts(difference, after, before, "second");
    return difference;
}

}  // namespace mpiprof
