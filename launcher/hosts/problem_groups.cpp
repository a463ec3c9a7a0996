#include "launcher/hosts/problem_groups.hpp"

#include <algorithm>

namespace mpiprof {

void ProblemGroups::add(const Problem& problem, const std::string& host, std::optional<RankNumber> rank) {
    const auto known = std::ranges::find(groups_, problem, &Group::problem);
    Group& group = known != groups_.end() ? *known : groups_.emplace_back(Group{.problem = problem});
    if (rank) group.ranks.push_back(*rank);
    group.hosts.push_back(host);
}

std::vector<Problem> ProblemGroups::told() const {
    std::vector<Problem> problems;
    for (const Group& group : groups_) {
        problems.push_back(group.problem);
        const std::string where =
            group.ranks.empty() ? format_hosts(group.hosts) : name_ranks(group.ranks, group.hosts);
        problems.back().what.insert(0, where + ": ");
    }
    return problems;
}

}  // namespace mpiprof
