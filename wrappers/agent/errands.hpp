// What mpiprof can ask of a job's hosts, apart from running the job, and what they answer.
//
//     mpiprof-errand ORDER
//
// An order is a record; its line `errand` names one of those below. One process on each host answers, with
// record lines in frames: first `host NAME`, then the errand's own messages or `problem`s, and last `done`.
// The order's `rank_variables` are those of the plan.
#pragma once

#include <string_view>

namespace mpiprof::errand {

/// Checks the forced libraries of the order's loader plan.
inline constexpr std::string_view check = "check";

/// Sends the ranks in the spool of run `id`, but for those in `except`, or else `only` those.
/// Answers `spool PATH`, then for each rank: `file NAME` and `data BYTES`s for each file, and `rank NUMBER`.
inline constexpr std::string_view send_ranks = "send-ranks";

/// Removes `ranks` from the spool of run `id`, and the spool with its last rank.
inline constexpr std::string_view discard = "discard";

/// Sends each `object HOST PATH BUILD-ID` that names this host: `file BUILD-ID`, `data BYTES`s, `object
/// BUILD-ID`.
inline constexpr std::string_view send_objects = "send-objects";

/// Answers with a HostSurvey of the `tools` and `programs`, the loader plan, and whether `run` has this `id`.
/// Here every process answers, if only with `rank NUMBER VARIABLE CLASHING-VARIABLE...`.
inline constexpr std::string_view survey = "survey";

}  // namespace mpiprof::errand
