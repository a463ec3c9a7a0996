// What memcheck and strace found, merged over ranks.
#pragma once

#include "resolver/analysis/logs/read_logs.hpp"

namespace mpiprof {

inline std::optional<std::vector<MemoryError>> find_memory_errors(const Profile& profile,
                                                                  const RankSelection& ranks,
                                                                  std::vector<Problem>& warnings) {
    ToolResults results = read_logs(profile, ranks);
    warnings.insert(warnings.end(), results.warnings.begin(), results.warnings.end());
    return results.memory_errors;
}

inline std::optional<std::vector<TracedRank>> find_system_calls(const Profile& profile,
                                                                const RankSelection& ranks) {
    return read_logs(profile, ranks).traces;
}

}  // namespace mpiprof
