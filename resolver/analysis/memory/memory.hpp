// How much memory the ranks of each host held together, and whether that is why a rank was killed.
#pragma once

#include <span>

#include "resolver/import/run/resources.hpp"
#include "resolver/model/profile.hpp"

namespace mpiprof {

struct HostMemory {
    std::string host;
    std::vector<RankNumber> ranks;  ///< those that were measured
    std::int64_t peak_bytes = 0;    ///< of those ranks at one time, with what they share counted once
    std::int64_t swapped_bytes = 0;
    std::int64_t limit_bytes = 0;
    bool is_cgroup_limit = false;
    RankNumber largest_rank = 0;
    std::int64_t largest_bytes = 0;

    double share_of_limit() const {
        return limit_bytes > 0 ? static_cast<double>(peak_bytes) / static_cast<double>(limit_bytes) : 0;
    }

    /// "4.1 GiB of its 23 GiB", "4.1 GiB of the 8 GiB that the job may use there"
    std::string describe_use() const;

    std::string remedy() const;
};

/// By the name of the host. With `only_host`, at most that one.
std::vector<HostMemory> memory_by_host(const Profile& profile, const std::string* only_host = nullptr);

/// What the evidence says of a rank that ended by SIGKILL, or whose script passed that on as its status.
struct KillEvidence {
    OomKill oom_kill = OomKill::unknown;
    std::string cause;
    std::string remedy;
};

/// Nothing for a rank that ended in another way.
std::optional<KillEvidence> explain_kill(const Profile& profile, const Rank& rank);

}  // namespace mpiprof
