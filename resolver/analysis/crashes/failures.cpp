#include "resolver/analysis/crashes/failures.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <tuple>

namespace mpiprof {
namespace {

using CodePlace = std::pair<ModuleId, Position>;
using FailureKey = std::tuple<Ending, int, std::string, std::vector<CodePlace>>;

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

/// An exit that follows the order to stop is obedience. A crash is news even then.
bool was_told_to_stop(const Rank& rank) {
    const auto& crash = rank.fate.crash;
    return rank.fate.stop_signal && (!crash || crash->ending == Ending::exit);
}

Failure failure_of(const Rank& rank, const JobDescription& job) {
    if (const auto& crash = rank.fate.crash)
        return {{}, &rank, crash->ending, crash->number, crash->time_ns, diagnose(*crash, job.tool)};
    if (rank.signal)
        return {{}, &rank, Ending::signal, *rank.signal, rank.fate.ended_ns, diagnose_signal(*rank.signal)};
    return {{}, &rank, Ending::exit, rank.exit_code.value_or(0), rank.fate.ended_ns};
}

/// Where in a recursion the stack runs out is chance, so of an overflow only the places that repeat count.
void keep_recursion(std::vector<CodePlace>& places) {
    std::map<CodePlace, int> visits;
    for (const CodePlace& place : places) ++visits[place];
    std::vector<CodePlace> repeated;
    for (const auto& [place, count] : visits) {
        if (count > 2) repeated.push_back(place);
    }
    if (!repeated.empty()) places = repeated;
}

FailureKey key_of(const Failure& failure, const Profile& profile) {
    const Fate& fate = failure.first->fate;
    std::vector<CodePlace> places;
    for (const LocationId id : fate.stack) {
        const Location& location = profile.locations[id];
        // Run-time addresses differ from process to process.
        const bool is_comparable = !std::holds_alternative<RuntimeAddress>(location.position);
        places.push_back(is_comparable ? CodePlace{location.module, location.position} : CodePlace{});
    }
    if (fate.crash && fate.crash->stack_overflow) keep_recursion(places);
    return {failure.ending, failure.number, failure.diagnosis.extension, places};
}

/// Some launchers and batch systems signal the program directly, unseen by mpiprof-rank.
bool looks_stopped(const Failure& failure) {
    return failure.ending == Ending::signal && is_stop_signal(failure.number);
}

/// Where calls were not timed, nothing shows it.
bool has_finalized(const Rank& rank) {
    return std::ranges::count(rank.mpi_timings, "MPI_Finalize", &MpiTiming::function) != 0;
}

/// A launcher ends the job when a rank leaves without MPI_Finalize, whatever its status.
RankGroup find_early_leavers(const Profile& profile) {
    RankGroup leavers;
    for (const Rank& rank : profile.ranks) {
        if (rank.exit_code == 0 && !rank.fate.stop_signal && !has_finalized(rank)) leavers.add(rank);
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

JobFailures find_failures(const Profile& profile) {
    JobFailures job;
    std::vector<Failure> single;
    for (const Rank& rank : profile.ranks) {
        if (was_told_to_stop(rank)) {
            if (ended_badly(rank)) job.stopped.add(rank);
        } else if (rank.fate.crash || ended_badly(rank)) {
            single.push_back(failure_of(rank, profile.job));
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
    return job;
}

}  // namespace mpiprof
