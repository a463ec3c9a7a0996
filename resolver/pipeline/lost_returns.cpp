#include "resolver/pipeline/lost_returns.hpp"

#include <algorithm>
#include <unordered_set>

namespace mpiprof {
namespace {

constexpr std::uint64_t aarch64_instruction_size = 4;

/// Static functions of one name and longjmp give a few in a hundred, the fault more than half.
constexpr std::size_t entries_for_each_repeat = 4;
constexpr std::size_t fewest_repeats = 20;

/// The sign of it is functions that seem to have many entries. It needs none of the program's files.
bool takes_branches_for_calls(const Profile& profile) {
    std::size_t named = 0;
    std::size_t repeats = 0;
    for (const Module& module : profile.modules) {
        std::unordered_set<std::string_view> names;
        for (const KnownEntry& entry : module.evidence.entries) {
            if (value(entry.address) % aarch64_instruction_size != 0) return false;
            if (entry.name.empty()) continue;
            ++named;
            if (!names.insert(entry.name).second) ++repeats;
        }
    }
    return repeats >= std::max(fewest_repeats, named / entries_for_each_repeat);
}

void drop_calls(Profile& profile) {
    profile.shape = CostShape::flat;
    for (const RankId rank : profile.ranks.ids()) {
        RankCosts costs = profile.costs.get(rank);
        for (Stream& stream : costs) stream.arcs.clear();
        profile.costs.put(rank, costs);
    }
}

}  // namespace

void distrust_lost_returns(ResolvedProfile& resolved) {
    auto& [profile, symbols] = resolved;
    if (profile.shape != CostShape::arcs || !takes_branches_for_calls(profile)) return;
    drop_calls(profile);
    symbols.misattributed = true;
    for (ModuleSources& sources : symbols.modules) sources.verified = false;
    profile.warnings.push_back(
        {.what =
             "callgrind lost track of returns, so a function's cost may stand under a function that it called",
         .cause = "on AArch64, this valgrind takes branches for calls. All names are marked unverified, and "
                  "callers and totals are left out",
         .remedy = "use --tool=cachegrind for exact costs by function, or --tool=perf for call stacks"});
}

}  // namespace mpiprof
