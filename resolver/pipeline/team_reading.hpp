// A report whose ranks are read by a team: member 0 makes the report, and all others serve it.
#pragma once

#include <functional>

#include "resolver/pipeline/rank_reading.hpp"
#include "resolver/pipeline/team.hpp"

namespace mpiprof {

struct TeamTask;

/// For member 0. Its results are those of RankReading::alone().
class TeamReading final : public RankReading {
public:
    /// `notify` hears when the root has to read all ranks by itself.
    TeamReading(Team& team, std::function<void(const Problem&)> notify)
        : team_{team}, notify_{std::move(notify)} {}

    RunFingerprint fingerprint(const std::string& run, unsigned jobs) override;
    Profile profile(const Inputs& inputs, ModuleStore& modules, unsigned jobs) override;
    LibraryCensus census(const std::string& run, unsigned jobs) override;

    /// Ends serve_team on all other members. Returns false where they are in the middle of a task, as after
    /// running out of memory, and can only be killed.
    bool dismiss();

private:
    template <class Work>
    auto command(TeamTask& task, Work work);

    Team& team_;
    std::function<void(const Problem&)> notify_;
    bool is_busy_ = false;
};

/// For all other members.
void serve_team(Team& team);

}  // namespace mpiprof
