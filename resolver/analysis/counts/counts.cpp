#include "resolver/analysis/counts/counts.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "resolver/import/kinds.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

using RegionPath = std::vector<std::string>;
using RankValues = std::vector<std::optional<double>>;

std::optional<double> median_of(std::vector<double> values) {
    if (values.empty()) return std::nullopt;
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::uint64_t whole_median(const std::vector<double>& values) {
    return static_cast<std::uint64_t>(std::llround(median_of(values).value_or(0)));
}

/// Nothing where a multiplexed counter never ran.
std::optional<double> estimate(const RawCount& count) {
    auto value = static_cast<double>(count.value);
    if (count.running_ns < count.enabled_ns) {
        if (count.running_ns == 0) return std::nullopt;
        value *= static_cast<double>(count.enabled_ns) / static_cast<double>(count.running_ns);
    }
    return std::max(0.0, value - static_cast<double>(count.overhead));
}

std::optional<double> total_of(const RankValues& values, std::string_view event) {
    std::optional<double> total;
    for (const std::optional<double>& value : values) {
        if (value)
            total =
                event == wall_time_event ? std::max(total.value_or(0), *value) : total.value_or(0) + *value;
    }
    return total;
}

std::optional<double> quotient(std::optional<double> above, std::optional<double> below) {
    return above && below && *below > 0 ? std::optional{*above / *below} : std::nullopt;
}

/// One event in one scope.
struct EventValues {
    std::vector<RankValues> values;  ///< by repetition
    double running = 1;
    double overhead = 0;
};

struct ScopeValues {
    std::vector<std::size_t> place;  ///< when it and each region around it were first met: a tree's order
    std::vector<double> calls;       ///< by repetition
    std::vector<double> threads;
    std::map<std::string, EventValues> events;
};

class CountMerger {
public:
    CountMerger(std::vector<CountedRank> ranks, std::size_t repetitions)
        : counts_{.ranks = std::move(ranks), .repetitions = repetitions} {}

    void add(const CountRecord& record, std::size_t repetition, std::size_t rank) {
        for (const CountedEvent& event : record.events) add_event(event);
        for (const RatioRule& ratio : record.ratios) {
            if (std::ranges::count(ratios_, ratio.name, &RatioRule::name) == 0) ratios_.push_back(ratio);
        }
        for (const ScopeCounts& counted : record.scopes) {
            ScopeValues& scope = scope_at(counted.path);
            scope.calls[repetition] += static_cast<double>(counted.calls);
            scope.threads[repetition] += static_cast<double>(counted.threads);
            for (const RawCount& count : counted.counts) {
                EventValues& event = values_of(scope, count.event);
                event.values[repetition][rank] = estimate(count);
                event.overhead += static_cast<double>(std::min(count.overhead, count.value));
                if (count.enabled_ns > 0)
                    event.running = std::min(event.running, static_cast<double>(count.running_ns) /
                                                                static_cast<double>(count.enabled_ns));
            }
        }
    }

    Counts finish() {
        counts_.program = describe({}, scope_at({}));
        std::map<std::vector<std::size_t>, CountedScope> in_order;
        for (auto& [path, scope] : scopes_) {
            if (!path.empty()) in_order[scope.place] = describe(path, scope);
        }
        for (auto& [place, region] : in_order) counts_.regions.push_back(std::move(region));
        return std::move(counts_);
    }

private:
    void add_event(const CountedEvent& event) {
        auto known = std::ranges::find(events_, event.name, &CountedEvent::name);
        if (known == events_.end()) known = events_.insert(known, event);
        known->user_only |= event.user_only;
        if (known->unavailable.empty()) known->unavailable = event.unavailable;
    }

    ScopeValues& scope_at(const RegionPath& path) {
        if (const auto known = scopes_.find(path); known != scopes_.end()) return known->second;
        ScopeValues scope{.calls = std::vector<double>(counts_.repetitions), .threads = scope.calls};
        if (!path.empty()) scope.place = scope_at({path.begin(), path.end() - 1}).place;
        scope.place.push_back(scopes_.size());
        return scopes_[path] = std::move(scope);
    }

    EventValues& values_of(ScopeValues& scope, const std::string& event) const {
        EventValues& values = scope.events[event];
        if (values.values.empty())
            values.values.assign(counts_.repetitions, RankValues(counts_.ranks.size()));
        return values;
    }

    CountedScope describe(const RegionPath& path, ScopeValues& scope) const {
        CountedScope described{path, whole_median(scope.calls), whole_median(scope.threads)};
        for (const CountedEvent& event : events_)
            described.figures.push_back(event_figure(event, values_of(scope, event.name)));
        for (const RatioRule& ratio : ratios_)
            described.figures.push_back(
                ratio_figure(ratio, values_of(scope, ratio.numerator), values_of(scope, ratio.denominator)));
        return described;
    }

    Figure event_figure(const CountedEvent& event, const EventValues& counted) const {
        Figure figure{.name = event.name,
                      .unit = event.unit == "ns" ? FigureUnit::nanoseconds : FigureUnit::events,
                      .running = counted.running,
                      .overhead = counted.overhead / static_cast<double>(counts_.repetitions),
                      .user_only = event.user_only,
                      .unavailable = event.unavailable};
        if (counted.running == 0 && figure.unavailable.empty())
            figure.unavailable = "the CPU's counters were always in use by other events; count fewer events";
        for (const RankValues& values : counted.values) {
            if (const auto total = total_of(values, event.name)) figure.by_repetition.push_back(*total);
        }
        take_medians(figure, counted.values);
        return figure;
    }

    /// The job's ratio is that of the totals of the ranks that have both events.
    Figure ratio_figure(const RatioRule& rule, EventValues above, EventValues below) const {
        Figure figure{.name = rule.name,
                      .unit = rule.is_share ? FigureUnit::share : FigureUnit::ratio,
                      .running = std::min(above.running, below.running)};
        std::vector<RankValues> ratios(counts_.repetitions);
        for (std::size_t i = 0; i < counts_.repetitions; ++i) {
            for (std::size_t rank = 0; rank < counts_.ranks.size(); ++rank) {
                std::optional<double>& numerator = above.values[i][rank];
                std::optional<double>& denominator = below.values[i][rank];
                if (!numerator || !denominator) numerator = denominator = std::nullopt;
                ratios[i].push_back(quotient(numerator, denominator));
            }
            if (const auto total = quotient(total_of(above.values[i], rule.numerator),
                                            total_of(below.values[i], rule.denominator)))
                figure.by_repetition.push_back(*total);
        }
        take_medians(figure, ratios);
        return figure;
    }

    void take_medians(Figure& figure, const std::vector<RankValues>& repetitions) const {
        figure.total = median_of(figure.by_repetition);
        for (std::size_t rank = 0; rank < counts_.ranks.size(); ++rank) {
            std::vector<double> values;
            for (const RankValues& repetition : repetitions) {
                if (const std::optional<double>& value = repetition[rank]) values.push_back(*value);
            }
            figure.by_rank.push_back(median_of(std::move(values)));
        }
        figure.spread = spread_of(figure.by_rank);
    }

    std::optional<FigureSpread> spread_of(const RankValues& values) const {
        std::optional<FigureSpread> spread;
        double ranks = 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
            const std::optional<double>& value = values[i];
            if (!value || !counts_.ranks[i].is_complete) continue;
            if (!spread) spread = {*value, 0, *value, counts_.ranks[i].number};
            if (*value > spread->max) spread->max_rank = counts_.ranks[i].number;
            spread->min = std::min(spread->min, *value);
            spread->max = std::max(spread->max, *value);
            spread->mean += (*value - spread->mean) / ++ranks;
        }
        return spread;
    }

    Counts counts_;
    std::vector<CountedEvent> events_{{wall_time_event, "ns"}};
    std::vector<RatioRule> ratios_;
    std::map<RegionPath, ScopeValues> scopes_;
};

CountRecord counts_of(const Rank& rank, bool tool_counts) {
    if (tool_counts)
        return {tallies_of(rank, event_tallies), tallies_of(rank, ratio_tallies),
                tallies_of(rank, region_tallies)};
    CountRecord times{.scopes = tallies_of(rank, region_tallies)};
    if (!rank.wall_ns || !rank.cpu_ns) return times;
    times.events = {{"task-clock", "ns"}};
    times.scopes.push_back({.counts = {{wall_time_event, static_cast<std::uint64_t>(*rank.wall_ns)},
                                       {"task-clock", static_cast<std::uint64_t>(*rank.cpu_ns)}}});
    return times;
}

RepetitionCounts counts_of(const Profile& run, const std::vector<CountedRank>& ranks, bool tool_counts) {
    RepetitionCounts counts;
    auto rank = run.ranks.begin();
    for (const CountedRank& wanted : ranks) {
        while (rank != run.ranks.end() && rank->number < wanted.number) ++rank;
        const bool is_there = rank != run.ranks.end() && rank->number == wanted.number;
        counts.push_back(is_there ? counts_of(*rank, tool_counts) : CountRecord{});
    }
    return counts;
}

void warn_of_lost_counts(const std::vector<CountedRank>& ranks, const RepetitionCounts& counts,
                         std::vector<Problem>& warnings) {
    std::vector<RankNumber> lacking;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
        if (ranks[i].is_complete && counts[i].events.empty()) lacking.push_back(ranks[i].number);
    }
    if (lacking.empty()) return;
    warnings.push_back(
        {.what = "the counts of " + name_ranks(lacking) + " are gone from the run directory, or damaged",
         .remedy = "copy it again, with counts.txt in each rank's folder"});
}

/// Why a repetition cannot be compared with the first; else empty.
std::string flaw_of(std::optional<int> status, const std::vector<CountedRank>& ranks,
                    const RepetitionCounts& counts, const RepetitionCounts& first) {
    if (status != 0) return status ? "it ended with status " + std::to_string(*status) : "it has not ended";
    for (std::size_t i = 0; i < ranks.size(); ++i) {
        if (counts[i].events.empty() != first[i].events.empty())
            return "it and the first differ in whether rank " + std::to_string(ranks[i].number) +
                   " left data";
    }
    return "";
}

}  // namespace

std::optional<Counts> count_events(const Measurements& measured, const RankSelection& ranks,
                                   std::vector<Problem>& warnings) {
    const JobDescription& job = measured.profile.job;
    const bool tool_counts = tool_info(job.tool).output == ToolOutput::counts;
    const auto has_regions = [](const Rank& rank) { return !tallies_of(rank, region_tallies).empty(); };
    if (job.run_directory.empty()) return std::nullopt;
    if (!tool_counts && job.repetitions <= 1 && std::ranges::none_of(measured.profile.ranks, has_regions))
        return std::nullopt;

    std::vector<CountedRank> chosen;
    for (const Rank& rank : measured.profile.ranks) {
        if (ranks.contains(rank.number) && rank.data != RankData::skipped)
            chosen.push_back({rank.number, rank.host, rank.data == RankData::complete});
    }
    std::vector<RepetitionCounts> repetitions{counts_of(measured.profile, chosen, tool_counts)};
    warn_of_lost_counts(chosen, repetitions.front(), warnings);

    std::size_t number = 1;
    for (const Profile& run : measured.repetitions) {
        ++number;
        RepetitionCounts counts = counts_of(run, chosen, tool_counts);
        const std::string flaw = flaw_of(run.job.exit_status, chosen, counts, repetitions.front());
        if (flaw.empty()) {
            repetitions.push_back(std::move(counts));
        } else {
            warnings.push_back({.what = "repetition " + std::to_string(number) + " is left out: " + flaw,
                                .remedy = "see why: mpiprof report " + shell_quote(run.job.run_directory)});
        }
    }
    if (number < job.repetitions) {
        warnings.push_back({.what = "only " + std::to_string(number) + " of " +
                                    count_of(job.repetitions, "repetition") + " ran",
                            .cause = "a failure or an interrupt ends the series, or it is still running",
                            .remedy = "for a complete series, run it again into a new folder"});
    }
    return merge_counts(std::move(chosen), repetitions);
}

Counts merge_counts(std::vector<CountedRank> ranks, std::span<const RepetitionCounts> repetitions) {
    CountMerger merger{std::move(ranks), repetitions.size()};
    for (std::size_t repetition = 0; repetition < repetitions.size(); ++repetition) {
        for (std::size_t rank = 0; rank < repetitions[repetition].size(); ++rank)
            merger.add(repetitions[repetition][rank], repetition, rank);
    }
    return merger.finish();
}

}  // namespace mpiprof
