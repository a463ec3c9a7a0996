#include "resolver/analysis/libraries/library_warnings.hpp"

#include <algorithm>

#include "resolver/analysis/libraries/verdicts.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t warnings_in_a_summary = 4;
constexpr std::size_t names_in_a_warning = 3;

struct VerdictGroup {
    const LibraryVerdict* first = nullptr;
    std::vector<std::string> other_names;
};

bool has_same_explanation(const LibraryVerdict& one, const LibraryVerdict& other) {
    const bool cause_names_the_library = one.kind == LibraryVerdict::Kind::forwarded;
    return one.kind == other.kind && one.ranks == other.ranks &&
           (cause_names_the_library ? one.problem.remedy == other.problem.remedy
                                    : one.problem.cause == other.problem.cause);
}

Problem group_warning(VerdictGroup group) {
    Problem problem = group.first->problem;
    std::vector<std::string>& names = group.other_names;
    if (names.empty()) return problem;
    const std::size_t unnamed = names.size() - std::min(names.size(), names_in_a_warning);
    names.resize(names.size() - unnamed);
    problem.cause += (problem.cause.empty() ? "" : "\n") + ("the same is true for " + join(names, ", "));
    if (unnamed > 0) problem.cause += " and " + std::to_string(unnamed) + " more";
    return problem;
}

}  // namespace

std::vector<Problem> condense_verdicts(const std::vector<LibraryVerdict>& verdicts) {
    std::vector<VerdictGroup> groups;
    for (const LibraryVerdict& verdict : verdicts) {
        const auto group = std::ranges::find_if(
            groups, [&](const VerdictGroup& known) { return has_same_explanation(*known.first, verdict); });
        if (group == groups.end()) {
            groups.push_back({&verdict});
        } else {
            group->other_names.push_back(verdict.name);
        }
    }
    std::vector<Problem> warnings(groups.size());
    std::ranges::transform(groups, warnings.begin(), group_warning);
    return warnings;
}

std::vector<Problem> library_warnings(const std::string& run_directory, const LoadedLibraries& loads) {
    std::vector<Problem> warnings = condense_verdicts(judge_libraries(loads));
    if (warnings.size() <= warnings_in_a_summary) return warnings;
    const std::size_t left_out = warnings.size() - (warnings_in_a_summary - 1);
    warnings.resize(warnings_in_a_summary - 1);
    warnings.push_back({.what = count_of(left_out, "more warning") + " about libraries",
                        .remedy = "mpiprof libs " + shell_quote(run_directory)});
    return warnings;
}

}  // namespace mpiprof
