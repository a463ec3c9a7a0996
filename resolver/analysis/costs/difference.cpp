#include "resolver/analysis/costs/difference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "resolver/analysis/costs/function_pairs.hpp"
#include "resolver/import/run/resources.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

/// A count of samples is Poisson-distributed; chance exceeds three deviations once in 370 times.
constexpr double noise_deviations = 3;

struct Side : ComparedProfile {
    Summary summary;
    Cost Change::*cost;
    bool is_folded;

    const Module& module_of(const Function& function) const { return profile.modules[function.module]; }

    /// The variance of a cost that was made of samples.
    double variance(Cost amount) const {
        const auto [total, samples] = summary.metrics[summary.metric];
        return samples == 0
                   ? 0
                   : static_cast<double>(amount) * static_cast<double>(total) / static_cast<double>(samples);
    }
};
using Sides = std::array<Side, 2>;

std::string metric_names(const Profile& profile) {
    if (tool_info(profile.job.tool).output == ToolOutput::counts) return "only counts (--tool=stat)";
    std::vector<std::string> names;
    for (const Metric& metric : profile.metrics) names.push_back(metric.name);
    return names.empty() ? "nothing" : join(names, ", ");
}

std::string shared_metric(const Profile& before, const Profile& after) {
    for (const Metric& metric : before.metrics) {
        if (std::ranges::find(after.metrics, metric.name, &Metric::name) != after.metrics.end())
            return metric.name;
    }
    throw Error{
        {.what = "the two profiles share no metric",
         .cause = "the first measured " + metric_names(before) + ", the second " + metric_names(after),
         .remedy = "record both with the same --tool and events"}};
}

using BuildsByStem = std::map<std::string, std::set<Build>>;

void add_build(BuildsByStem& builds, const Module& module) {
    const std::uint64_t code_hash =
        module.build_id.empty() ? module.stamp.value_or(FileStamp{}).code_hash : 0;
    builds[library_stem(module)].insert({module.path, module.build_id, code_hash});
}

/// A profiler's own file may give a build-id only for what got a sample, and perf may pad it.
bool may_be_same_build(const Build& one, const Build& other) {
    return one.path == other.path &&
           (one.build_id.starts_with(other.build_id) || other.build_id.starts_with(one.build_id)) &&
           (one.code_hash == other.code_hash || one.code_hash == 0 || other.code_hash == 0);
}

bool all_are_among(const std::set<Build>& builds, const std::set<Build>& others) {
    return std::ranges::all_of(builds, [&](const Build& build) {
        return std::ranges::any_of(others,
                                   [&](const Build& other) { return may_be_same_build(build, other); });
    });
}

/// What one side is known to have run. Samples prove that a file was there, and never that it was not.
struct SideBuilds {
    BuildsByStem builds;
    std::set<std::string> only_sampled;

    explicit SideBuilds(const Side& side) {
        for (const Module& module : side.loaded.modules) add_build(builds, module);
        for (const Module& module : side.profile.modules) {
            if (module.kind != ModuleKind::file || is_mpiprofs_own(module.path)) continue;
            const std::string stem = library_stem(module);
            if (!builds.contains(stem)) only_sampled.insert(stem);
            if (only_sampled.contains(stem)) add_build(builds, module);
        }
    }
};

std::vector<LibraryChange> changed_libraries(const Sides& sides) {
    SideBuilds first{sides[0]};
    SideBuilds second{sides[1]};
    for (const auto& [name, builds] : second.builds) first.builds.try_emplace(name);
    std::vector<LibraryChange> changes;
    for (const auto& [name, before] : first.builds) {
        const std::set<Build>& after = second.builds[name];
        if (all_are_among(before, after) && all_are_among(after, before)) continue;
        if (before.empty() && (!sides[0].loaded.complete || second.only_sampled.contains(name))) continue;
        if (after.empty() && (!sides[1].loaded.complete || first.only_sampled.contains(name))) continue;
        changes.push_back({name, {before.begin(), before.end()}, {after.begin(), after.end()}});
    }
    return changes;
}

ListedFunctions listed_functions(const Side& side) {
    ListedFunctions listed{side.profile, side.symbols, {}};
    for (const FunctionCost& row : side.summary.functions) listed.functions.push_back(row.function);
    return listed;
}

std::vector<FunctionChange> changed_functions(const Sides& sides,
                                              const std::vector<LibraryChange>& libraries) {
    const auto keys = pair_functions({listed_functions(sides[0]), listed_functions(sides[1])});
    std::map<FunctionKey, FunctionChange> rows;
    for (const Side& side : sides) {
        const auto add = [&](const FunctionKey& key, Cost cost) -> FunctionChange& {
            FunctionChange& row = rows[key];
            row.name = key.name;
            row.source = key.source;
            row.self.*side.cost += cost;
            return row;
        };
        auto next_key = keys[&side == sides.data() ? 0 : 1].begin();
        for (const FunctionCost& cost : side.summary.functions) {
            const FunctionKey& key = *next_key++;
            const Function& function = side.symbols.functions[cost.function];
            const std::string home = library_stem(side.module_of(function));
            const bool named = function.named_by != NamedBy::address;
            // An address means nothing in another build.
            const bool moved = !named && key.name == function.name &&
                               std::ranges::find(libraries, home, &LibraryChange::name) != libraries.end();
            FunctionChange& row = add(moved ? FunctionKey{"[unnamed in " + home + ']'} : key, cost.self);
            if (!function.symbol.empty()) row.symbol = function.symbol;
            row.module = side.module_of(function).path;
            row.matched |= function.named_by == NamedBy::code_match;
            row.unverified |= named &&
                              (function.named_by != NamedBy::profile || side.symbols.misattributed) &&
                              !side.symbols.modules[function.module].verified;
        }
        if (!side.is_folded) continue;
        for (const MpiCall& call : side.summary.mpi_calls)
            add({call.name, "MPI"}, call.is_startup ? 0 : call.amounts.cost);
        add({"[start-up]"}, side.summary.cost.startup);
        add({"[OpenMP waiting]"}, side.summary.cost.openmp_wait);
    }
    std::vector<FunctionChange> changes;
    for (auto& [key, row] : rows) {
        if (row.self.before != 0 || row.self.after != 0) changes.push_back(std::move(row));
    }
    return changes;
}

void judge_noise(Change& change, const Sides& sides) {
    change.noise =
        noise_deviations * std::sqrt(sides[0].variance(change.before) + sides[1].variance(change.after));
}

/// gperftools counts samples, and the period that it states cannot be trusted; the ranks' CPU time tells it.
/// Each rank may have used `unsampled_ns` of that time before its profiler started.
double time_for_a_sample(const Side& side, double unsampled_ns) {
    double cpu_ns = 0;
    for (const RankCost& row : side.summary.ranks) {
        const auto own_ns = static_cast<double>(side.profile.ranks[row.rank].cpu_ns.value_or(0));
        if (row.cost) cpu_ns += std::max(own_ns - unsampled_ns, 0.0);
    }
    return cpu_ns / static_cast<double>(side.summary.cost.total + 1);
}

bool is_sampled_more_slowly(const Side& one, const Side& other) {
    constexpr double longest_start_ns = 100e6;
    const double other_ns = time_for_a_sample(other, 0);
    return other_ns > 0 && other.summary.cost.total >= 10 &&
           time_for_a_sample(one, longest_start_ns) > 1.5 * other_ns;
}

Problem unknown_loads(const std::string& ordinal) {
    return {
        .what = "the " + ordinal +
                " profile does not list all loaded libraries, so some changes of libraries may be missing",
        .remedy = "mpiprof libs says what is missing"};
}

std::vector<Problem> doubts(const Sides& sides, const Metric& metric) {
    std::vector<Problem> warnings;
    for (const Side& side : sides) {
        const std::string ordinal = &side == sides.data() ? "first" : "second";
        std::vector<RankNumber> lacking;
        for (const RankCost& row : side.summary.ranks) {
            const Rank& rank = side.profile.ranks[row.rank];
            if (rank.data == RankData::partial || rank.data == RankData::missing)
                lacking.push_back(rank.number);
        }
        if (!lacking.empty()) warnings.push_back(incomplete_ranks(ordinal, lacking));
        if (!side.loaded.complete) warnings.push_back(unknown_loads(ordinal));
    }
    if (metric.unit == "samples" &&
        (is_sampled_more_slowly(sides[0], sides[1]) || is_sampled_more_slowly(sides[1], sides[0]))) {
        warnings.push_back(
            {.what = "the two profiles were sampled at different rates, so their counts cannot be compared",
             .remedy = "record both with the same --frequency"});
    }
    if (std::ranges::any_of(sides, [](const auto& side) { return side.symbols.misattributed; })) {
        warnings.push_back(
            {.what = "the profiler assigned costs to the wrong functions, so the rows are unverified",
             .remedy = "mpiprof report says why, and which tool to use instead"});
    }
    return warnings;
}

/// A job's wall time, and how much of it is due to waiting for cores. That is at least the longest wait of
/// one rank. Ranks hold each other up, so it is at most the sum of all their waits.
struct JobTime {
    std::int64_t wall_ns = 0;
    std::int64_t longest_wait_ns = 0;
    std::int64_t all_waits_ns = 0;
    std::int64_t longest_mpi_ns = 0;
    bool knows_waits = true;

    double doubt_ns() const {
        return static_cast<double>(std::min(all_waits_ns - longest_wait_ns, longest_mpi_ns));
    }
};

JobTime job_time(const Side& side) {
    JobTime job;
    for (const RankCost& row : side.summary.ranks) {
        const Rank& rank = side.profile.ranks[row.rank];
        if (!rank.wall_ns) continue;
        job.wall_ns = std::max(job.wall_ns, *rank.wall_ns);
        if (rank.data == RankData::skipped) continue;
        const std::optional<CorePlacement> placement = placement_of(rank);
        job.knows_waits = job.knows_waits && placement;
        const WallTime time = row.wall.value_or(WallTime{});
        const std::int64_t wait_ns = std::max(time.core_wait, placement ? placement->wait_ns : 0);
        job.longest_wait_ns = std::max(job.longest_wait_ns, std::min(wait_ns, *rank.wall_ns));
        job.all_waits_ns += wait_ns;
        job.longest_mpi_ns = std::max(job.longest_mpi_ns, time.mpi + time.startup);
    }
    return job;
}

void compare_wall_times(Difference& difference, const Sides& sides) {
    // Two runs of one job differ by so much on a quiet host.
    constexpr double usual_share = 0.02;
    constexpr double usual_start_ns = 100e6;
    const JobTime before = job_time(sides[0]);
    const JobTime after = job_time(sides[1]);
    if (before.wall_ns == 0 || after.wall_ns == 0) return;
    const double noise = usual_start_ns + usual_share * static_cast<double>(before.wall_ns);
    difference.wall = {before.wall_ns, after.wall_ns, noise};
    if (!before.knows_waits || !after.knows_waits) return;
    const JobTime& longer =
        after.wall_ns - after.longest_wait_ns > before.wall_ns - before.longest_wait_ns ? after : before;
    difference.undisturbed_wall = {before.wall_ns - before.longest_wait_ns,
                                   after.wall_ns - after.longest_wait_ns, noise + longer.doubt_ns()};
}

std::size_t measured_rank_count(const Summary& summary) {
    return static_cast<std::size_t>(
        std::ranges::count_if(summary.ranks, [](const RankCost& rank) { return rank.cost.has_value(); }));
}

}  // namespace

bool Change::within_noise() const {
    return noise > 0 && std::abs(static_cast<double>(difference())) <= noise;
}

bool Change::grew_beyond(double percent) const {
    return !within_noise() && static_cast<double>(difference()) > static_cast<double>(before) * percent / 100;
}

std::pair<bool, Cost> Change::importance() const {
    return {!within_noise() && difference() != 0, std::abs(difference())};
}

Problem incomplete_ranks(const std::string& ordinal, const std::vector<RankNumber>& ranks) {
    return {.what = "in the " + ordinal + " profile, the data of " + name_ranks(ranks) +
                    " is partial or missing, so its costs are too low",
            .remedy = "use --ranks to compare only the ranks that are complete in both"};
}

Difference compare(const ComparedProfile& before, const ComparedProfile& after, View view) {
    if (!view.metric) view.metric = shared_metric(before.profile, after.profile);
    const Sides sides{
        Side{before, summarize(before.profile, before.symbols, view), &Change::before, view.fold},
        Side{after, summarize(after.profile, after.symbols, view), &Change::after, view.fold}};
    Difference difference{.metric = before.profile.metrics[sides[0].summary.metric],
                          .ranks_before = measured_rank_count(sides[0].summary),
                          .ranks_after = measured_rank_count(sides[1].summary),
                          .total = {sides[0].summary.cost.total, sides[1].summary.cost.total},
                          .libraries = changed_libraries(sides)};
    difference.functions = changed_functions(sides, difference.libraries);
    difference.warnings = doubts(sides, difference.metric);

    compare_wall_times(difference, sides);
    judge_noise(difference.total, sides);
    for (FunctionChange& row : difference.functions) judge_noise(row.self, sides);
    std::ranges::stable_sort(difference.functions, std::greater{},
                             [](const FunctionChange& row) { return row.self.importance(); });
    return difference;
}

}  // namespace mpiprof
