// The whole way from a profile to its hottest loops with their estimates.
#include <algorithm>

#include "resolver/analysis/loops/loops.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/cpu.hpp"

namespace mpiprof {
namespace {

constexpr Architecture own_architecture =
#if defined(__aarch64__)
    Architecture::aarch64;
#else
    Architecture::x86_64;
#endif

bool ran_on_another_cpu(const Profile& profile) {
    const std::string own = this_cpu().model;
    return std::ranges::any_of(
        profile.ranks, [&](const Rank& rank) { return !rank.cpu_model.empty() && rank.cpu_model != own; });
}

void add_estimates(HotLoops& found, const Profile& profile, const std::optional<std::string>& cpu) {
    if (std::ranges::none_of(found.loops, &Loop::can_be_estimated)) return;
    const auto llvm_mca = find_llvm_mca();
    if (!llvm_mca) {
        found.warnings.push_back(
            {.what =
                 "llvm-mca is not installed, so there are no cycle estimates, and dependency chains are not detected",
             .remedy = "it is in Debian's llvm, and in conda-forge's llvm-tools"});
        return;
    }
    bool refused = false;
    for (Loop& loop : found.loops) {
        if (!loop.can_be_estimated()) continue;
        loop.estimate = estimate_cycles(
            *llvm_mca, loop, cpu.value_or(loop.architecture == own_architecture ? "native" : "generic"));
        refused |= !loop.estimate;
    }
    if (refused) {
        found.warnings.push_back(
            {.what =
                 "llvm-mca has no model of this CPU, or of an instruction, so some loops have no estimate",
             .remedy = "name a CPU with --cpu; " + *llvm_mca + " -mcpu=help lists them"});
    } else if (!cpu && ran_on_another_cpu(profile)) {
        found.warnings.push_back(
            {.what =
                 "the job ran on another kind of CPU than this machine's, for which the cycles are estimated",
             .remedy = "name the nodes' CPU, as in --cpu=znver3, or run this command on a node"});
    }
}

}  // namespace

HotLoops find_hot_loops(const Analysis& analysis, const LoopRequest& request) {
    const Profile& profile = analysis.profile;
    const Symbols& symbols = analysis.symbols;
    const Summary& summary = analysis.summary;
    const auto least = static_cast<Cost>(request.least_share * analysis.whole_cost);
    // The hottest function may have many lukewarm loops, or none.
    const std::vector<FunctionId> functions =
        hot_functions(summary, request.most == 0 ? SIZE_MAX : 3 * request.most, least);
    const std::vector<Listing> listings = list_functions(profile, symbols, functions, *analysis.job->modules);

    HotLoops found{find_loops(profile, symbols, summary, functions, listings)};
    std::erase_if(found.loops, [&](const Loop& loop) { return loop.cost < least; });
    if (request.most != 0 && found.loops.size() > request.most) found.loops.resize(request.most);
    add_estimates(found, profile, request.cpu);
    if (!listings.empty() && listings.front().instructions.empty()) {
        const Function& hottest = symbols.functions[functions.front()];
        found.warnings.push_back(
            {.what = "the instructions of " + hottest.name + ", the hottest function, cannot be read here",
             .cause = "that needs exactly the same build of " + profile.modules[hottest.module].path +
                      ", and a profile with addresses",
             .remedy = "--debug-dir or --sysroot says where the file is; callgrind needs --dump-instr=yes"});
    }
    return found;
}

}  // namespace mpiprof
