// Says once what went wrong on many ranks.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "resolver/model/rank.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

class RankWarnings {
public:
    /// Problems with one `what` and one remedy form a group, which lists their first few causes.
    void add(const Rank& rank, const Problem& problem);

    /// In the order of their first appearance; with `name_them`, each starts with its ranks and hosts.
    std::vector<Problem> grouped(bool name_them) const;

private:
    struct Group {
        Problem problem;
        std::vector<std::string> causes;
        std::vector<RankNumber> ranks;
        std::vector<std::string> hosts;
    };

    std::vector<Group> groups_;
    std::map<std::pair<std::string, std::string>, std::size_t> group_index_;
};

}  // namespace mpiprof
