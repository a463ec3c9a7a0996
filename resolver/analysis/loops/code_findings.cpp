// The findings about the code itself: the flags that it was built with, and the loops that were measured.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/import/run/patch_kinds.hpp"
#include "resolver/report/wording.hpp"
#include "resolver/symbols/build_flags.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// What optimizing saves, and vectors of twice the width. Both vary widely, so the findings say "about".
constexpr double saved_by_optimizing = 0.5;
constexpr double saved_by_wider_vectors = 0.5;

/// Code that one cure would speed up.
struct SlowCode {
    Cost cost = 0;
    std::vector<FunctionId> functions;  ///< the hottest first

    void add(FunctionId function, Cost more) {
        cost += more;
        if (std::ranges::count(functions, function) == 0) functions.push_back(function);
    }
};

std::string name_code(const Analysis& analysis, const SlowCode& code) {
    const Function& hottest = analysis.symbols.functions[code.functions.front()];
    const std::string file{base_name(source_path(analysis.symbols, hottest.file))};
    return shorten_name(hottest.name, 80) + " in " +
           (file.empty() ? short_module(analysis.profile, hottest.module) : file) +
           (code.functions.size() > 1 ? " and " + count_of(code.functions.size() - 1, "more function") : "");
}

/// `what` has a place for the code's name. Without times, the finding has no cost.
void add_flag_finding(Section& section, const Analysis& analysis, const SlowCode& code, double saved,
                      const std::string& what, std::string remedy) {
    if (saved * static_cast<double>(code.cost) < least_share_of_finding * analysis.whole_cost ||
        code.functions.empty())
        return;
    Finding finding{.kind = "compiler-flags",
                    .function = analysis.symbols.functions[code.functions.front()].name};
    finding.problem = {.what = fmt::format("{} of the cost is in {}: {}.", analysis.format_share(code.cost),
                                           what, name_code(analysis, code)),
                       .remedy = std::move(remedy)};
    if (const std::optional<double> ns = wall_ns_of(analysis, code.cost)) {
        finding.lost_ns = std::llround(saved * *ns);
        if (!is_worth_a_finding(*finding.lost_ns, job_wall_ns(analysis))) return;
        finding.problem.what =
            "About " + describe_loss(*finding.lost_ns, job_wall_ns(analysis)) + ". " + finding.problem.what;
    }
    section.findings.push_back(std::move(finding));
}

/// Nearly every program is built for the oldest processor. That is known to cost time only in loops which the
/// compiler has vectorized.
SlowCode narrow_loops(const Analysis& analysis, std::vector<FunctionId> functions) {
    std::erase_if(functions, [&](FunctionId id) {
        const BuildFlags flags{analysis.symbols.functions[id].flags};
        return flags.old_processor().empty() || flags.is_unoptimized();
    });
    SlowCode code;
    for (const Loop& loop : find_loops(analysis, functions)) {
        const Bound bound = loop.bound();
        if (loop.cpu_vector_bits > 128 && loop.vector_bits == 128 && loop.vector_flops == loop.flops &&
            loop.flops > 0 && loop.tuned_library.empty() && loop.can_be_estimated() &&
            bound != Bound::memory && bound != Bound::dependency)
            code.add(loop.function, loop.cost);
    }
    return code;
}

void add_loop_finding(Section& section, const Analysis& analysis, const Loop& loop) {
    const std::optional<double> ns = wall_ns_of(analysis, loop.cost);
    if (!ns || !loop.tuned_library.empty() || BuildFlags{loop.flags}.is_unoptimized()) return;
    const std::int64_t lost_ns = std::llround(*ns * loop_savings(loop).by_cure);
    if (!is_worth_a_finding(lost_ns, job_wall_ns(analysis))) return;
    const std::string& function = analysis.symbols.functions[loop.function].name;
    section.findings.push_back({.kind = "loop",
                                .problem = {.what = fmt::format("Up to {} in the loop of {} at {}.",
                                                                describe_loss(lost_ns, job_wall_ns(analysis)),
                                                                shorten_name(function, 80), loop_place(loop)),
                                            .remedy = loop_advice(loop)},
                                .lost_ns = lost_ns,
                                .function = function});
}

}  // namespace

Section flag_section(const Analysis& analysis) {
    constexpr std::size_t most_listed_functions = 10;
    Section section{.key = "compiler-flags"};
    if (analysis.metric.unit == "bytes" || !analysis.has_costs()) return section;
    std::vector<FunctionId> functions = hot_functions(analysis.summary, SIZE_MAX, 0);
    SlowCode unoptimized;
    for (const FunctionId id : functions) {
        if (BuildFlags{analysis.symbols.functions[id].flags}.is_unoptimized() &&
            analysis.summary.roles[id] == Role::program)
            unoptimized.add(id, analysis.summary.computed[id]);
    }
    add_flag_finding(section, analysis, unoptimized, saved_by_optimizing,
                     "code that was built without optimization",
                     "Build it with -O2. The -g can stay: it costs no time.");

    functions.resize(std::min(functions.size(), most_listed_functions));
    add_flag_finding(
        section, analysis, narrow_loops(analysis, functions), saved_by_wider_vectors,
        "loops that were built for a processor without AVX, and use only 128 bits of the nodes' vectors",
        "Build it with -march=native, on a machine like the nodes. A loop that waits for memory gains nothing; "
        "mpiprof loops --measure tells.");
    return section;
}

Section loop_findings(const Analysis& analysis) {
    Section section{.key = "loop-findings"};
    const auto has_measured = [](const Rank& rank) { return rank.tallies.contains(loop_tallies.name); };
    if (std::ranges::none_of(analysis.profile.ranks, has_measured)) return section;
    const auto least = static_cast<Cost>(least_share_of_finding * analysis.whole_cost);
    for (const Loop& loop : find_loops(analysis, hot_functions(analysis.summary, SIZE_MAX, least)))
        add_loop_finding(section, analysis, loop);
    return section;
}

}  // namespace mpiprof
