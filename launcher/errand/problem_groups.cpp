#include "launcher/errand/problem_groups.hpp"

#include <algorithm>

namespace mpiprof {

void ProblemGroups::add(const Problem& problem, RankNumber rank, const std::string& host) {
    const auto known = std::ranges::find(groups_, problem, &Group::problem);
    Group& group = known != groups_.end() ? *known : groups_.emplace_back(Group{.problem = problem});
    group.ranks.push_back(rank);
    group.hosts.push_back(host);
}

std::vector<Problem> ProblemGroups::told() const {
    std::vector<Problem> problems;
    for (const Group& group : groups_) {
        problems.push_back(group.problem);
        problems.back().what.insert(0, name_ranks(group.ranks, group.hosts) + ": ");
    }
    return problems;
}

}  // namespace mpiprof
