// Equal problems of many ranks, each told once.
#pragma once

#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

class ProblemGroups {
public:
    void add(const Problem& problem, RankNumber rank, const std::string& host);

    /// Each opens with its ranks and hosts: "ranks 2-3 (node2): ...".
    std::vector<Problem> told() const;

private:
    struct Group {
        Problem problem;
        std::vector<RankNumber> ranks;
        std::vector<std::string> hosts;
    };
    std::vector<Group> groups_;
};

}  // namespace mpiprof
