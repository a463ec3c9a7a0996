// The whole way from a profile to its hottest loops with their estimates.
#include <algorithm>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/patch/planner.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/cpu.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

constexpr Architecture own_architecture =
#if defined(__aarch64__)
    Architecture::aarch64;
#else
    Architecture::x86_64;
#endif

/// Of the first rank that has another one than this machine; empty where none has.
std::string other_cpu_model(const Analysis& analysis) {
    const std::string own = this_cpu().model;
    for (const RankCost& row : analysis.summary.ranks) {
        const std::string& model = analysis.profile.ranks[row.rank].cpu_model;
        if (!model.empty() && model != own) return model;
    }
    return "";
}

void add_estimates(HotLoops& found, const Analysis& analysis, const std::optional<std::string>& chosen_cpu) {
    if (std::ranges::none_of(found.loops, &Loop::can_be_estimated)) return;
    const auto llvm_mca = find_llvm_mca();
    if (!llvm_mca) {
        found.warnings.push_back({.what = "llvm-mca is not installed, so there are no cycle estimates",
                                  .remedy = "it is in Debian's llvm, and in conda-forge's llvm-tools"});
        return;
    }
    const std::string other_model = other_cpu_model(analysis);
    const std::optional<std::string> cpu = chosen_cpu ? chosen_cpu : llvm_name_of_cpu(other_model);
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
    } else if (!cpu && !other_model.empty()) {
        found.warnings.push_back(
            {.what =
                 "the job ran on a CPU that mpiprof does not know, so the cycles are estimated for this machine's",
             .remedy = "name the nodes' CPU, as in --cpu=znver3, or run this command on a node"});
    }
}

HotLoops without_estimates(const Analysis& analysis, const LoopRequest& request) {
    const Profile& profile = analysis.profile;
    const auto least = static_cast<Cost>(request.least_share * analysis.whole_cost);
    // The hottest function may have many lukewarm loops, or none.
    const std::vector<FunctionId> functions =
        hot_functions(analysis.summary, request.most == 0 ? SIZE_MAX : 3 * request.most, least);
    std::vector<FunctionId> unreadable;
    HotLoops found{find_loops(analysis, functions, &unreadable)};
    std::erase_if(found.loops, [&](const Loop& loop) { return loop.cost < least; });
    if (request.most != 0 && found.loops.size() > request.most) found.loops.resize(request.most);
    if (tool_info(profile.job.tool).sees_only_python) {
        found.warnings.push_back({.what = "py-spy sees lines of Python, and no machine code",
                                  .remedy = "for the loops of compiled libraries, record without --tool"});
    } else if (!unreadable.empty() && unreadable.front() == functions.front()) {
        const Function& hottest = analysis.symbols.functions[functions.front()];
        found.warnings.push_back(
            {.what = "the instructions of " + hottest.name + ", the hottest function, cannot be read here",
             .cause = "that needs exactly the same build of " + profile.modules[hottest.module].path +
                      ", and a profile with addresses",
             .remedy = "--debug-dir or --sysroot says where the file is; callgrind needs --dump-instr=yes"});
    }
    return found;
}

}  // namespace

HotLoops find_hot_loops(const Analysis& analysis, const LoopRequest& request) {
    HotLoops found = without_estimates(analysis, request);
    add_estimates(found, analysis, request.cpu);
    return found;
}

std::vector<WishedLoop> loops_to_measure(const Analysis& analysis, const LoopRequest& request) {
    std::vector<WishedLoop> wishes;
    for (const Loop& loop : without_estimates(analysis, request).loops) {
        const Module& module = analysis.profile.modules[analysis.symbols.functions[loop.function].module];
        const std::shared_ptr<const ElfFile>& file = analysis.job->modules->files(module, Reach::local).code;
        if (!file) continue;
        WishedLoop& wish = wishes.emplace_back(
            WishedLoop{build_mark_of(*file), loop_key(analysis, loop), value(loop.header)});
        for (const ListedInstruction& instruction : loop.body) {
            const auto begin = static_cast<std::int64_t>(instruction.range.begin);
            if (wish.bounds.empty() || wish.bounds.back() != begin)
                wish.bounds.insert(wish.bounds.end(), 2, begin);
            wish.bounds.back() = static_cast<std::int64_t>(instruction.range.end);
        }
    }
    return wishes;
}

}  // namespace mpiprof
