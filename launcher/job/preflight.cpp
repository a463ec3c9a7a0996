#include "launcher/job/preflight.hpp"

#include <algorithm>

#include "wrappers/agent/errands.hpp"

namespace mpiprof {

std::optional<int> preflight(const Route& route, const LoaderPlan& plan) {
    if (plan.forced.empty() || !may_use_other_hosts(route.line, Environment::current())) return std::nullopt;
    Errand errand{.name = errand::check, .activity = "checking the forced libraries on every host"};
    add_loader_plan(errand.order, plan);
    const ErrandResult result = run_errand(route, errand);
    if (result.end.interrupt) return result.end.status();

    std::vector<Problem> problems = result.problems();
    if (!result.hosts_without_mpiprof.empty()) problems.push_back(missing_installation(route, result));
    if (problems.empty()) return std::nullopt;
    std::ranges::for_each(problems, print_problem);
    print_problem({.what = "the program was not started"});
    return exit_status::cannot_start;
}

}  // namespace mpiprof
