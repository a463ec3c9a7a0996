#include "resolver/analysis/losses.hpp"

#include <fmt/format.h>

#include "wrappers/message/numbers.hpp"

namespace mpiprof {

std::int64_t job_wall_ns(const Analysis& analysis) {
    std::int64_t longest = 0;
    for (const RankCost& row : analysis.summary.ranks)
        longest = std::max(longest, analysis.profile.ranks[row.rank].wall_ns.value_or(
                                        row.wall.value_or(WallTime{}).total()));
    return longest;
}

bool is_worth_a_finding(std::int64_t lost_ns, std::int64_t wall_ns) {
    constexpr std::int64_t chance_ns = 50'000'000;
    return wall_ns > 0 && lost_ns >= chance_ns &&
           static_cast<double>(lost_ns) >= least_share_of_finding * static_cast<double>(wall_ns);
}

std::string describe_loss(std::int64_t lost_ns, std::int64_t wall_ns) {
    const double share =
        static_cast<double>(lost_ns) / static_cast<double>(std::max<std::int64_t>(wall_ns, 1));
    return fmt::format("{} ({:.0f}%) are lost", format_duration(lost_ns), 100 * std::min(share, 1.0));
}

}  // namespace mpiprof
