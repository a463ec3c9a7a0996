#include "resolver/analysis/waits/turns.hpp"

#include <algorithm>

namespace mpiprof {
namespace {

/// Where the looks saw less of the I/O and sleep in the turns, it belongs to another phase of the run.
constexpr double least_seen_share_of_held = 0.01;

}  // namespace

void Turns::add(const Instance& late, double ns, const LateRank& rank) {
    if (ns <= 0) return;
    double computing_ns = 0;
    double held_ns = 0;
    for (const auto& [number, state, sampled_ns] : late.kept.step) {
        const FunctionPathId path{number};
        if (paths_[path].is_in_mpi) continue;
        const double part_ns =
            ns * static_cast<double>(sampled_ns) / static_cast<double>(late.kept.outside_ns);
        const bool is_held = state != ThreadState::running || paths_[path].is_file_call;
        (is_held ? held_ns : computing_ns) += part_ns;
        if (is_held) held_[path].late += part_ns;
    }
    seen_held_ns_ += held_ns;
    // Without samples of running code, the rank's whole run stands for the step.
    if (rank.period_ns == 0) {
        const double all_held_ns = rank.io_ns + rank.blocked_ns;
        held_ns = ns * all_held_ns / std::max(all_held_ns + rank.on_core_ns, 1.0);
        computing_ns = ns - held_ns;
    }
    computing_ns_ += computing_ns;
    held_ns_ += held_ns;
}

std::vector<ExtraFunction> Turns::functions(const std::vector<ExtraFunction>& computing) const {
    if (seen_held_ns_ <= least_seen_share_of_held * held_ns_ || held_ns_ <= 0) return computing;
    const double held_share = held_ns_ / (held_ns_ + computing_ns_);
    std::vector<ExtraFunction> functions;
    for (const ExtraFunction& part : paths_.explain(held_))
        functions.push_back({part.function, part.share * held_share});
    for (const ExtraFunction& part : computing)
        functions.push_back({part.function, part.share * (1 - held_share)});
    return functions;
}

}  // namespace mpiprof
