#include "wrappers/rank/tool_vote.hpp"

#include <fstream>

#include "wrappers/message/numbers.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

constexpr std::chrono::seconds voting_time{3};

bool spans_hosts(const RankIdentity& identity) {
    return identity.size && identity.local_size && *identity.local_size < *identity.size;
}

/// A vote that cannot be cast costs only the agreement.
void cast_vote(const std::filesystem::path& run, const std::string& name) {
    std::error_code ignored;
    std::filesystem::create_directory(run / "votes", ignored);
    const std::ofstream vote{run / "votes" / name};
}

}  // namespace

void vote_for_best_tool(const std::filesystem::path& run, const RankIdentity& identity) {
    if (!spans_hosts(identity) || identity.local_rank != 0U) return;
    cast_vote(run, std::to_string(identity.rank) + '.' + std::to_string(identity.local_size.value_or(0)));
}

void veto_best_tool(const std::filesystem::path& run) {
    cast_vote(run, "veto");
}

bool is_best_tool_vetoed(const std::filesystem::path& run, const RankIdentity& identity) {
    bool vetoed = false;
    wait_until(std::chrono::steady_clock::now() + voting_time, [&] {
        std::uint64_t ranks_in_favour = 0;
        std::error_code no_votes;
        for (const auto& vote : std::filesystem::directory_iterator{run / "votes", no_votes}) {
            const std::string name = vote.path().filename();
            vetoed = vetoed || name == "veto";
            ranks_in_favour += parse_integer<RankNumber>(name.substr(name.find('.') + 1)).value_or(0);
        }
        return vetoed || !spans_hosts(identity) || ranks_in_favour >= identity.size;
    });
    return vetoed;
}

}  // namespace mpiprof
