#include "wrappers/message/out_of_memory.hpp"

#include <sys/resource.h>

#include <utility>

#include "wrappers/message/numbers.hpp"

namespace mpiprof {

Problem out_of_memory(const std::string& subject) {
    Problem problem{.what = "there is not enough memory" + (subject.empty() ? "" : " for " + subject),
                    .remedy = "run this command on a node with more memory, such as a compute node"};
    for (const auto& [resource, command] : {std::pair{RLIMIT_DATA, "ulimit -d"}, {RLIMIT_AS, "ulimit -v"}}) {
        rlimit limit{};
        if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
        problem.cause = std::string{command} + " limits this process to " + format_size(limit.rlim_cur);
    }
    if (!problem.cause.empty()) problem.remedy = "raise that limit, or " + problem.remedy;
    return problem;
}

}  // namespace mpiprof
