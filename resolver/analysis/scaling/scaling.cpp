#include "resolver/analysis/scaling/scaling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "resolver/model/marks.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// A count of samples is Poisson-distributed; chance exceeds three deviations once in 370 times.
constexpr double deviations_by_chance = 3;
constexpr double least_share_of_code = 0.01;

/// The part of one run's work that lies in functions which the other run has too.
double shared_work(const TimedRun& one, const TimedRun& other) {
    double all = 0;
    double shared = 0;
    for (const auto& [code, time] : one.code) {
        if (!code.call.empty()) continue;
        all += time.mean_ns;
        if (code.function != "main" && other.code.contains(code)) shared += time.mean_ns;
    }
    return all > 0 ? shared / all : 0;
}

/// Some programs are compiled and named for each number of ranks, so another name alone proves nothing.
void refuse_other_program(const TimedRun& base, const TimedRun& run) {
    const bool is_same_build = !base.build_id.empty() && base.build_id == run.build_id;
    if (base_name(base.program) == base_name(run.program) || is_same_build || shared_work(base, run) > 0.5)
        return;
    throw Error{{.what = "these runs are of different programs",
                 .cause = fmt::format("{} ran {}, and {} ran {}", shell_quote(base.name), base.program,
                                      shell_quote(run.name), run.program),
                 .remedy = "give runs of one program with different numbers of ranks"}};
}

/// Warns of the first run that differs from the base in one respect.
void warn_of_difference(Scaling& scaling, const auto& describe, std::string what, std::string remedy) {
    const TimedRun& base = scaling.runs.front().run;
    for (const ScaledRun& scaled : scaling.runs) {
        const std::string first = std::invoke(describe, base);
        const std::string other = std::invoke(describe, scaled.run);
        if (first == other || first.empty() || other.empty()) continue;
        scaling.warnings.push_back({std::move(what),
                                    fmt::format("{} has {}, and {} has {}", shell_quote(base.name), first,
                                                shell_quote(scaled.run.name), other),
                                    std::move(remedy)});
        return;
    }
}

void warn_of_differences(Scaling& scaling) {
    warn_of_difference(scaling, &TimedRun::build_id, "the runs used different builds of the program",
                       "unless the program is compiled for its number of ranks, record all with one build");
    warn_of_difference(scaling, &TimedRun::cpu_model, "the runs used different processors",
                       "record all on one kind of node");
    warn_of_difference(scaling, &TimedRun::tool,
                       "the runs used different tools, which slow a program by different amounts",
                       "record all with the same --tool");
    if (scaling.is_weak) return;
    const auto arguments = [](const TimedRun& run) {
        return run.arguments.empty() ? "none" : '`' + shell_line(run.arguments) + '`';
    };
    warn_of_difference(scaling, arguments, "the program had different arguments in these runs",
                       "if the problem grows with the number of ranks, add --weak");
}

void warn_of_shared_cores(Scaling& scaling) {
    std::vector<std::string> names;
    std::vector<std::string> shares;
    for (const ScaledRun& scaled : scaling.runs) {
        const TimedRun& run = scaled.run;
        if (!run.shared_cores()) continue;
        names.push_back(shell_quote(run.name));
        shares.push_back(format_percent(run.uses.value_or(TimeUses{})[TimeUse::core_wait],
                                        static_cast<double>(run.wall_ns)));
    }
    if (names.empty()) return;
    scaling.warnings.push_back(
        {.what = "the ranks of " + join(names, ", ") + " shared cores with each other or with other programs",
         .cause = "they waited for a core for " + join(shares, ", ") +
                  " of the time, which hides how the program scales",
         .remedy = "record again with a free core for each rank and thread"});
}

/// One for each number of ranks.
std::vector<ScaledRun> median_runs(std::vector<TimedRun> runs) {
    std::ranges::stable_sort(runs, {}, [](const TimedRun& run) { return std::pair{run.ranks, run.wall_ns}; });
    std::vector<ScaledRun> medians;
    for (auto first = runs.begin(); first != runs.end();) {
        const auto end = std::ranges::upper_bound(first, runs.end(), first->ranks, {}, &TimedRun::ranks);
        medians.push_back({std::move(first[(end - first - 1) / 2]), static_cast<std::size_t>(end - first)});
        first = end;
    }
    return medians;
}

void join_waiting_and_transfer(TimeUses& uses) {
    uses[TimeUse::mpi] +=
        std::exchange(uses[TimeUse::waiting], 0) + std::exchange(uses[TimeUse::transfer], 0);
}

void measure_against(const TimedRun& base, ScaledRun& scaled, bool is_weak) {
    const TimedRun& run = scaled.run;
    scaled.ideal_speedup = static_cast<double>(run.ranks) / static_cast<double>(base.ranks);
    scaled.factor = is_weak ? 1 : 1 / scaled.ideal_speedup;
    const double ideal_ns = static_cast<double>(base.wall_ns) * scaled.factor;
    scaled.efficiency = ideal_ns / static_cast<double>(run.wall_ns);
    scaled.lost_ns = static_cast<double>(run.wall_ns) - ideal_ns;
    if (!base.uses || !run.uses) return;
    std::ranges::transform(run.uses->ns, base.uses->ns, scaled.losses.emplace().ns.begin(),
                           [&](double now, double before) { return now - before * scaled.factor; });
}

std::size_t run_to_judge(const std::vector<ScaledRun>& runs) {
    for (std::size_t place = runs.size() - 1; place > 0; --place) {
        if (!runs[place].run.shared_cores()) return place;
    }
    return runs.size() - 1;
}

/// Of a function's mean over the ranks, or of its time on one rank, which is the noisier.
double sampling_variance(const TimedRun& run, const CodeTime& time) {
    const double ranks = time.excess_ns != 0 ? 1 : static_cast<double>(run.ranks);
    return std::max(time.mean_ns + time.excess_ns, 0.0) * run.sample_ns / ranks;
}

void measure_loss(const Scaling& scaling, CodeScaling& row) {
    const ScaledRun& judged = scaling.runs[scaling.judged];
    const CodeTime& before = row.times.front();
    const CodeTime& after = row.times[scaling.judged];
    row.imbalance_ns = after.excess_ns - before.excess_ns * judged.factor;
    row.lost_ns = after.mean_ns - before.mean_ns * judged.factor + row.imbalance_ns;
    const double variance = sampling_variance(judged.run, after) +
                            sampling_variance(scaling.runs.front().run, before) * std::pow(judged.factor, 2);
    const double noise = row.code.call.empty() ? deviations_by_chance * std::sqrt(variance) : 0;
    row.is_clear =
        row.code.function != not_sampled_name &&
        row.lost_ns > std::max(noise, least_share_of_code * static_cast<double>(judged.run.wall_ns));
}

/// A run without a profile would make every function look new or gone.
void compare_code(Scaling& scaling) {
    if (!scaling.runs[scaling.judged].losses) return;
    std::map<ScaledCode, std::vector<CodeTime>> all;
    for (std::size_t place = 0; place < scaling.runs.size(); ++place) {
        for (auto& [code, time] : std::exchange(scaling.runs[place].run.code, {}))
            all.try_emplace(code, scaling.runs.size()).first->second[place] = std::move(time);
    }
    for (auto& [code, times] : all) {
        std::vector<CodeScaling>& rows = code.call.empty() ? scaling.functions : scaling.call_sites;
        measure_loss(scaling, rows.emplace_back(CodeScaling{code, std::move(times)}));
    }
    std::ranges::stable_sort(scaling.functions, std::greater{}, &CodeScaling::lost_ns);
    std::ranges::stable_sort(scaling.call_sites, std::greater{}, &CodeScaling::lost_ns);
}

}  // namespace

bool TimedRun::shared_cores() const {
    return uses && (*uses)[TimeUse::core_wait] > 0.1 * static_cast<double>(wall_ns);
}

Scaling compare_scaling(std::vector<TimedRun> runs, bool is_weak) {
    for (const TimedRun& run : runs) refuse_other_program(runs.front(), run);
    Scaling scaling{.is_weak = is_weak, .runs = median_runs(std::move(runs))};
    if (scaling.runs.size() < 2) {
        throw Error{{.what = "all these runs have " + count_of(scaling.runs.front().run.ranks, "rank") +
                             ", so they show no scaling",
                     .remedy = "add a run with another number of ranks, or compare two with mpiprof diff"}};
    }
    const bool all_know_waits = std::ranges::all_of(
        scaling.runs, [](const ScaledRun& scaled) { return scaled.run.knows_waits || !scaled.run.uses; });
    for (ScaledRun& scaled : scaling.runs) {
        TimedRun& run = scaled.run;
        if (run.uses && !all_know_waits) join_waiting_and_transfer(*run.uses);
        run.knows_waits = all_know_waits;
        measure_against(scaling.runs.front().run, scaled, is_weak);
        scaling.warnings.insert(scaling.warnings.end(), run.warnings.begin(), run.warnings.end());
    }
    scaling.judged = run_to_judge(scaling.runs);
    warn_of_shared_cores(scaling);
    warn_of_differences(scaling);
    compare_code(scaling);
    return scaling;
}

}  // namespace mpiprof
