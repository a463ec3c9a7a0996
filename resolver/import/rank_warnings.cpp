#include "resolver/import/rank_warnings.hpp"

#include <algorithm>

#include "wrappers/message/words.hpp"

namespace mpiprof {

void RankWarnings::add(const Rank& rank, const Problem& problem) {
    constexpr std::size_t causes_shown = 3;
    const auto [entry, is_new] = group_index_.try_emplace({problem.what, problem.remedy}, groups_.size());
    if (is_new) groups_.push_back({problem});
    Group& group = groups_[entry->second];
    group.ranks.push_back(rank.number);
    if (!rank.host.empty()) group.hosts.push_back(rank.host);
    if (problem.cause.empty() || std::ranges::find(group.causes, problem.cause) != group.causes.end()) return;
    if (group.causes.size() <= causes_shown) {
        group.causes.push_back(group.causes.size() < causes_shown ? problem.cause : "and more");
    }
}

std::vector<Problem> RankWarnings::grouped(bool name_them) const {
    std::vector<Problem> problems;
    for (const Group& group : groups_) {
        const std::string subject = name_them ? name_ranks(group.ranks, group.hosts) + ": " : "";
        problems.push_back({subject + group.problem.what, join(group.causes, "\n"), group.problem.remedy});
    }
    return problems;
}

}  // namespace mpiprof
