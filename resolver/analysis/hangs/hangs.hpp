// Says where the ranks of a job stand that still runs or was stopped, and whether it hangs. standstill.hpp
// finds out who waits for whom; the files behind this header put that into words and tables.
#pragma once

#include "resolver/analysis/analysis.hpp"
#include "resolver/analysis/hangs/standstill.hpp"

namespace mpiprof {

/// The report of `mpiprof stacks`. The ages of the stacks of running ranks count up to `now_ns`.
Report stack_report(std::shared_ptr<const NamedMeasurements> job, const View& view, std::int64_t now_ns);

/// Waiting in a hang looks like an imbalance or a slow network. This takes such findings out.
void drop_misleading_findings(Report& report, const Analysis& analysis);

/// Why the stuck ranks can never go on. It needs no names. There must be such ranks.
std::string describe_stuck_ranks(const Standstill& standstill);

// The rest is shared within this folder.

/// A deadlock or a hang, if there is one. Else the note says whom the ranks wait for, if they do.
struct HangVerdict {
    std::optional<Finding> finding;
    std::string note;
};

HangVerdict judge_standstill(const Analysis& analysis, const Standstill& standstill);

/// Whether the job is over, so that its states are told in the past tense.
bool is_job_over(const Profile& profile);

/// "computing", "waiting for a mutex or another thread", "in MPI_Send"
std::string describe_activity(const ThreadSnapshot& thread);

/// The thread that shows best what the rank does: the main one, unless that only waits for another.
std::size_t leading_thread(const RankState& state);

/// All ranks on the lists.
std::vector<RankNumber> ranks_on(const std::vector<RankList>& lists);

}  // namespace mpiprof
