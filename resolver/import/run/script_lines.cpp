#include "resolver/import/run/script_lines.hpp"

#include <algorithm>
#include <cmath>
#include <string>

namespace mpiprof {

ModuleId script_module(std::string_view file, std::optional<std::int64_t> profiled_ns, Interner& tables) {
    return tables.module({.kind = ModuleKind::unknown,
                          .path = file.empty() ? "[unknown]" : std::string{file},
                          .evidence = {.profiled_ns = profiled_ns}});
}

MpiLines::MpiLines(Recording& recording)
    : recording_{recording}, unreturned_{tallies_of(recording.rank, unreturned_tallies)} {
    const std::vector<MpiTiming> timings = tallies_of(recording.rank, mpi_tallies);
    for (const auto& [number, line, wall_ns] : tallies_of(recording.rank, script_caller_tallies)) {
        if (number < timings.size() && wall_ns > 0) lines_[line].calls.push_back({timings[number], wall_ns});
    }
}

void MpiLines::hold(StreamId stream, const StackCost& cost) {
    lines_[recording_.tables[cost.stack].location].costs.emplace_back(stream, cost);
}

StackId MpiLines::stack_in(const Call& call, StackId line) {
    Interner& tables = recording_.tables;
    const StackId site = call.timing.call_site ? tables.stack(line, call.timing.call_site) : line;
    const ModuleId library = tables.module({.kind = ModuleKind::unknown, .path = "[MPI]"});
    return tables.stack(site, tables.location({library, {}, tables.label(call.timing.function, "", 0)}));
}

double MpiLines::Line::sampled_ns() const {
    double sum = 0;
    for (const auto& [stream, cost] : costs) sum += static_cast<double>(cost.cost);
    return sum;
}

double MpiLines::Line::timed_ns() const {
    double sum = 0;
    for (const Call& call : calls) sum += static_cast<double>(call.wall_ns);
    return sum;
}

/// That is the only line whose samples, beyond those in its other calls, come to about the call's time.
void MpiLines::find_line_of(ScriptCaller unreturned) {
    constexpr std::int64_t shortest_ns = 200'000'000;
    const std::vector<MpiTiming> timings = tallies_of(recording_.rank, mpi_tallies);
    const auto fits = [&](const auto& entry) {
        const double share =
            (entry.second.sampled_ns() - entry.second.timed_ns()) / static_cast<double>(unreturned.wall_ns);
        return share > 0.6 && share < 1.3;
    };
    if (unreturned.wall_ns < shortest_ns || unreturned.timing >= timings.size() ||
        std::ranges::count_if(lines_, fits) != 1)
        return;
    auto& [location, line] = *std::ranges::find_if(lines_, fits);
    line.calls.push_back({timings[unreturned.timing], unreturned.wall_ns});
    unreturned.line = location;
    add_tally(recording_.rank, script_caller_tallies, unreturned);
}

void MpiLines::divide() {
    for (const ScriptCaller& call : std::exchange(unreturned_, {})) find_line_of(call);
    for (const auto& [location, line] : std::exchange(lines_, {})) {
        const double whole_ns = std::max(line.sampled_ns(), line.timed_ns());
        for (const auto& [stream, whole] : line.costs) {
            StackCost rest = whole;
            double share = 0;  // of this call and those before
            for (const Call& call : line.calls) {
                share += static_cast<double>(call.wall_ns) / whole_ns;
                const auto left_of = [&](auto amount) {
                    const double left = std::round((1 - share) * static_cast<double>(amount));
                    return left >= static_cast<double>(amount)
                               ? amount
                               : static_cast<decltype(amount)>(std::max(left, 0.0));
                };
                const StackCost left{whole.stack, whole.metric, left_of(whole.cost), left_of(whole.samples)};
                if (left.cost == rest.cost) continue;
                recording_.costs.add(stream, StackCost{stack_in(call, whole.stack), whole.metric,
                                                       rest.cost - left.cost, rest.samples - left.samples});
                rest = left;
            }
            if (rest.cost != 0) recording_.costs.add(stream, rest);
        }
    }
}

}  // namespace mpiprof
