#include "resolver/analysis/waits/delays.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

namespace mpiprof {
namespace {

/// Samples can tell running from waiting for a core where chance moves their sum by less than this of the
/// delay.
constexpr double tolerable_sampling_error = 0.2;

/// A function with so much of a rank's computing must be where the rank loses any time that matters.
constexpr double dominant_share = 0.9;

/// The steps of all waits, each as many times as it stands for.
struct ComparedSteps {
    double delay_ns = 0;
    ComparedPaths running;
    ComparedPaths in_files;
    ComparedPaths blocked;
    double running_variance = 0;  ///< of the sum: only a sample at either end of a step is in doubt
    bool has_running_samples = true;

    // The most of the delay that the late ranks' whole runs allow.
    double most_core_wait_ns = 0;
    double most_io_ns = 0;
    double most_blocked_ns = 0;
    double most_unmeasured_ns = 0;

    void add(const Instance& instance, double times, double ComparedTime::*side, const LateRank& rank,
             const FunctionPaths& paths);
};

void ComparedSteps::add(const Instance& instance, double times, double ComparedTime::*side,
                        const LateRank& rank, const FunctionPaths& paths) {
    const auto period_ns = static_cast<double>(rank.period_ns);
    has_running_samples = has_running_samples && period_ns > 0;
    running_variance +=
        times * times * period_ns * std::min(period_ns / 4, static_cast<double>(instance.kept.outside_ns));
    for (const auto& [number, state, ns] : instance.kept.step) {
        const FunctionPathId path{number};
        if (paths[path].is_in_mpi) continue;
        const bool is_running = state == ThreadState::running;
        const bool is_in_file = state == ThreadState::file || (is_running && paths[path].is_file_call);
        ComparedTime& time = (is_in_file ? in_files : is_running ? running : blocked)[path];
        time.*side += times * static_cast<double>(ns);
        time.variance += times * times * static_cast<double>(ns) * period_ns;
    }
}

ComparedSteps compare_steps(std::span<const DirectWait> waits, std::span<const LateRank> ranks,
                            const FunctionPaths& paths) {
    ComparedSteps steps;
    // All members of a collective wait for one late step, whose samples must count as one measurement.
    std::vector<std::pair<const Instance*, double>> late_steps;
    std::unordered_map<const Instance*, std::size_t> places;
    for (const auto& [waiter, ns] : waits) {
        const Instance& late = *waiter->late;
        const double times = ns / static_cast<double>(late.kept.outside_ns - waiter->kept.outside_ns);
        steps.add(*waiter, times, &ComparedTime::others, ranks[waiter->rank], paths);
        const auto [place, is_new] = places.try_emplace(&late, late_steps.size());
        if (is_new) late_steps.emplace_back(&late, 0);
        late_steps[place->second].second += times;

        const LateRank& rank = ranks[late.rank];
        steps.delay_ns += ns;
        steps.most_core_wait_ns += ns * std::min(1.0, rank.core_wait_ns / rank.late_ns);
        steps.most_io_ns += ns * std::min(1.0, rank.io_ns / rank.late_ns);
        steps.most_blocked_ns += ns * std::min(1.0, rank.blocked_ns / rank.late_ns);
        steps.most_unmeasured_ns += ns * std::min(1.0, rank.unmeasured_ns / rank.late_ns);
    }
    for (const auto& [late, times] : late_steps)
        steps.add(*late, times, &ComparedTime::late, ranks[late->rank], paths);
    return steps;
}

ComparedTime sum_of(const ComparedPaths& compared) {
    ComparedTime sum;
    for (const auto& [path, time] : compared) sum += time;
    return sum;
}

double extra_ns(const ComparedPaths& compared) {
    return std::max(sum_of(compared).extra(), 0.0);
}

/// For steps with few samples. The looks can miss all of many short sleeps, and then running code decides.
bool suggests_sleep(const ComparedSteps& steps) {
    const ComparedTime blocked = sum_of(steps.blocked);
    if (blocked.late + blocked.others > 0) return blocked.is_distinct();
    return steps.has_running_samples && extra_ns(steps.running) < steps.delay_ns / 2;
}

/// Where the same ranks are late all the time, their profiles differ from the others'.
std::vector<ExtraFunction> ask_whole_profiles(std::span<const DirectWait> waits,
                                              std::span<const LateRank> ranks, FunctionPaths& paths) {
    std::map<RankId, double> balance;  // waited for, less waiting
    std::set<RankId> ever_late;
    double delay_ns = 0;
    for (const auto& [waiter, ns] : waits) {
        balance[ranks[waiter->late->rank].id] += ns;
        balance[ranks[waiter->rank].id] -= ns;
        ever_late.insert(ranks[waiter->late->rank].id);
        delay_ns += ns;
    }
    std::vector<RankId> late;
    std::vector<RankId> others;
    double steady_ns = 0;
    for (const auto& [rank, ns] : balance) {
        (ns > 0 ? late : others).push_back(rank);
        steady_ns += std::max(ns, 0.0);
    }
    if (steady_ns >= 0.75 * delay_ns) {
        if (auto functions = paths.compare_ranks(late, others); !functions.empty()) return functions;
    }
    const std::vector<ExtraFunction> own =
        paths.compare_ranks(std::vector(ever_late.begin(), ever_late.end()), {});
    if (own.empty() || own.front().share < dominant_share) return {};
    return {{own.front().function, 1}};
}

void add_parts(Delay& delay, Lateness lateness, double share, const std::vector<ExtraFunction>& functions) {
    if (share <= 0) return;
    double unnamed = 1;
    for (const ExtraFunction& extra : functions) {
        delay.push_back({lateness, {extra.function, share * extra.share, extra.is_distinct}});
        unnamed -= extra.share;
    }
    if (unnamed > 1e-9) delay.push_back({lateness, {.share = share * unnamed}});
}

}  // namespace

Delay explain_delay(std::span<const DirectWait> waits, std::span<const LateRank> ranks, FunctionPaths& paths,
                    bool is_important) {
    const ComparedSteps steps = compare_steps(waits, ranks, paths);
    const double seen_io_ns = std::min(extra_ns(steps.in_files), steps.most_io_ns);
    const double seen_blocked_ns = extra_ns(steps.blocked);
    const double rest_ns = std::max(steps.delay_ns - seen_io_ns - seen_blocked_ns, 0.0);

    // No sample shows a thread that waits for a core, nor one that sleeps between two looks of the keeper.
    // The rank's totals say how much of the rest that can be. Without enough samples of running code it gets
    // the benefit of the doubt, but not for sleep that all ranks have.
    const bool knows_running = steps.has_running_samples &&
                               std::sqrt(steps.running_variance) < tolerable_sampling_error * steps.delay_ns;
    const double more_io_ns = steps.most_io_ns - seen_io_ns;
    const double more_blocked_ns =
        knows_running || suggests_sleep(steps) ? std::max(steps.most_blocked_ns - seen_blocked_ns, 0.0) : 0;
    const double most_unseen_ns =
        more_io_ns + more_blocked_ns + steps.most_core_wait_ns + steps.most_unmeasured_ns;
    const double unseen_ns =
        std::min(std::max(rest_ns - (knows_running ? extra_ns(steps.running) : 0), 0.0), most_unseen_ns);
    const double used = unseen_ns > 0 ? unseen_ns / most_unseen_ns : 0;
    const double work_ns = rest_ns - unseen_ns;

    const double whole_ns = seen_io_ns + seen_blocked_ns + rest_ns;
    std::vector<ExtraFunction> functions = paths.explain(steps.running);
    if (functions.empty() && is_important && work_ns > whole_ns / 4)
        functions = ask_whole_profiles(waits, ranks, paths);

    Delay delay;
    add_parts(delay, Lateness::work, work_ns / whole_ns, functions);
    add_parts(delay, Lateness::io, (seen_io_ns + used * more_io_ns) / whole_ns,
              paths.explain(steps.in_files));
    add_parts(delay, Lateness::blocked, (seen_blocked_ns + used * more_blocked_ns) / whole_ns,
              paths.explain(steps.blocked));
    add_parts(delay, Lateness::core_wait, used * steps.most_core_wait_ns / whole_ns, {});
    add_parts(delay, Lateness::unmeasured, used * steps.most_unmeasured_ns / whole_ns, {});
    return delay;
}

}  // namespace mpiprof
