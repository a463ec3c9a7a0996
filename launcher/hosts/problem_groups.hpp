// Equal problems of many ranks or hosts, each told once.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

class ProblemGroups {
public:
    void add(const Problem& problem, const std::string& host, std::optional<RankNumber> rank = std::nullopt);

    /// Each opens with its ranks and hosts: "ranks 2-3 (node2): ...", or "node[1-2]: ...".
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
