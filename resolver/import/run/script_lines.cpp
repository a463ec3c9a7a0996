#include "resolver/import/run/script_lines.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "resolver/import/run/mpi_kinds.hpp"

namespace mpiprof {

ModuleId script_module(std::string_view file, std::optional<std::int64_t> profiled_ns, Interner& tables) {
    return tables.module({.kind = ModuleKind::unknown,
                          .path = file.empty() ? "[unknown]" : std::string{file},
                          .evidence = {.profiled_ns = profiled_ns}});
}

MpiLines::MpiLines(Recording& recording) : recording_{recording} {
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

void MpiLines::divide() {
    for (const auto& [location, line] : std::exchange(lines_, {})) {
        double sampled_ns = 0;
        double timed_ns = 0;
        for (const auto& [stream, cost] : line.costs) sampled_ns += static_cast<double>(cost.cost);
        for (const Call& call : line.calls) timed_ns += static_cast<double>(call.wall_ns);

        for (const auto& [stream, whole] : line.costs) {
            StackCost rest = whole;
            double share = 0;  // of this call and those before
            for (const Call& call : line.calls) {
                share += static_cast<double>(call.wall_ns) / std::max(sampled_ns, timed_ns);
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
