#include "resolver/analysis/crashes/failures.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <tuple>

#include "resolver/analysis/memory/memory.hpp"
#include "resolver/import/kinds.hpp"

namespace mpiprof {
namespace {

using ComparedPlace = std::pair<ModuleId, Position>;
using FailureKey = std::tuple<Ending, int, std::string, std::vector<ComparedPlace>>;

bool is_stop_signal(int signal) {
    return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP ||
           signal == SIGQUIT;
}

bool has_ended(const Rank& rank) {
    return rank.signal || rank.exit_code;
}

bool ended_badly(const Rank& rank) {
    return rank.signal || rank.exit_code.value_or(0) != 0;
}

Failure failure_of(const Rank& rank, const JobDescription& job) {
    const auto snapshot = std::ranges::find(rank.snapshots, crash_snapshot, &Snapshot::kind);
    if (snapshot != rank.snapshots.end()) {
        const auto crash = from_tally<CrashFacts>(snapshot->details);
        return {{},    &rank,          crash.ending, crash.number, crash.time_ns, diagnose(crash, job.tool),
                crash, snapshot->stack};
    }
    if (rank.signal)
        return {{}, &rank, Ending::signal, *rank.signal, rank.ended_ns, diagnose_signal(*rank.signal)};
    return {{}, &rank, Ending::exit, rank.exit_code.value_or(0), rank.ended_ns};
}

/// An exit after the order to stop is no failure. A crash is one even then.
bool was_told_to_stop(const Failure& end) {
    return end.first->stop_signal && (!end.crash || end.crash->ending == Ending::exit);
}

/// Where in a recursion the stack runs out is chance, so of an overflow only the places that repeat count.
void keep_recursion(std::vector<ComparedPlace>& places) {
    std::map<ComparedPlace, int> visits;
    for (const ComparedPlace& place : places) ++visits[place];
    std::vector<ComparedPlace> repeated;
    for (const auto& [place, count] : visits) {
        if (count > 2) repeated.push_back(place);
    }
    if (!repeated.empty()) places = repeated;
}

FailureKey key_of(const Failure& failure, const Profile& profile) {
    std::vector<ComparedPlace> places;
    for (const LocationId id : failure.stack) {
        const Location& location = profile.locations[id];
        // Run-time addresses differ from process to process.
        const bool is_comparable = !std::holds_alternative<RuntimeAddress>(location.position);
        places.push_back(is_comparable ? ComparedPlace{location.module, location.position} : ComparedPlace{});
    }
    if (failure.crash && failure.crash->stack_overflow) keep_recursion(places);
    return {failure.ending, failure.number, failure.diagnosis.extension, places};
}

void add_kill_evidence(Failure& failure, const Profile& profile) {
    const std::optional<KillEvidence> evidence = explain_kill(profile, *failure.first);
    if (!evidence) return;
    failure.diagnosis = {evidence->cause, evidence->remedy};
    failure.is_out_of_memory = evidence->oom_kill == OomKill::counted;
}

/// Where calls were not timed, nothing shows it.
bool has_finalized(const Rank& rank) {
    return std::ranges::count(tallies_of(rank, mpi_tallies), "MPI_Finalize", &MpiTiming::function) != 0;
}

/// A launcher ends the job when a rank leaves without MPI_Finalize, whatever its status.
RankGroup find_early_leavers(const Profile& profile) {
    RankGroup leavers;
    for (const Rank& rank : profile.ranks) {
        if (rank.exit_code == 0 && !rank.stop_signal && !has_finalized(rank)) leavers.add(rank);
    }
    return leavers;
}

}  // namespace

void RankGroup::add(const Rank& rank) {
    ranks.push_back(rank.number);
    hosts.push_back(rank.host);
}

bool is_crash(const Failure& failure) {
    const int signal = failure.number;
    return failure.ending == Ending::signal && (signal == SIGILL || signal == SIGABRT || signal == SIGBUS ||
                                                signal == SIGFPE || signal == SIGSEGV);
}

bool looks_stopped(const Failure& failure) {
    return failure.ending == Ending::signal && is_stop_signal(failure.number);
}

JobFailures find_failures(const Profile& profile) {
    JobFailures job;
    std::vector<Failure> single;
    for (const Rank& rank : profile.ranks) {
        Failure end = failure_of(rank, profile.job);
        if (was_told_to_stop(end)) {
            if (ended_badly(rank)) job.stopped.add(rank);
        } else if (end.crash || ended_badly(rank)) {
            single.push_back(std::move(end));
        } else if (!has_ended(rank)) {
            job.silent.add(rank);
        }
    }
    // Whatever the clocks say, a rank that was killed comes after one that failed.
    std::ranges::stable_sort(single, {}, [](const Failure& failure) {
        return std::pair{looks_stopped(failure), failure.time_ns};
    });

    std::map<FailureKey, std::size_t> known;
    for (const Failure& failure : single) {
        if (looks_stopped(failure) && !job.failures.empty() && !looks_stopped(job.failures.front())) {
            job.stopped.add(*failure.first);
            continue;
        }
        const auto [entry, is_new] = known.emplace(key_of(failure, profile), job.failures.size());
        if (is_new) job.failures.push_back(failure);
        job.failures[entry->second].group.add(*failure.first);
    }
    if (job.failures.empty()) job.silent = {};
    if (job.failures.empty() && !job.stopped.ranks.empty()) job.left_early = find_early_leavers(profile);
    for (Failure& failure : job.failures) add_kill_evidence(failure, profile);
    return job;
}

}  // namespace mpiprof
