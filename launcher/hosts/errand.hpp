// Runs an errand on the hosts of a job, through the job's own launcher, and listens to their answers.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launcher/dialects/launch_line.hpp"
#include "launcher/process/child_process.hpp"
#include "wrappers/agent/frames.hpp"

namespace mpiprof {

/// How to reach the hosts.
struct Route {
    LaunchLine line;
    std::optional<std::string> remote_prefix;
    bool verbose = false;
};

struct Errand {
    std::string_view name;  ///< one of wrappers/ship/errands.hpp
    std::string activity;   ///< shown when it takes long
    Record order;

    /// Gets the errand's own messages. By throwing an Error it gives up on that speaker.
    std::function<void(SpeakerId, const RecordLine&)> listen;
    std::chrono::seconds patience{120};
};

struct HostAnswer {
    std::string host;
    std::vector<Problem> problems;
    bool done = false;
};

struct ErrandResult {
    ChildEnd end;
    std::map<SpeakerId, HostAnswer> answers;
    std::set<std::string> hosts_without_mpiprof;
    std::vector<std::string> launcher_output;  ///< its first lines
    bool damaged = false;                      ///< the launcher has garbled an answer

    /// Whether every host was heard to its end. They may still have had problems.
    bool heard_all() const;

    /// Why not, for a Problem's cause.
    std::string why_unheard() const;

    /// The hosts' problems, each once, with its hosts.
    std::vector<Problem> problems() const;
};

ErrandResult run_errand(const Route& route, const Errand& errand);

/// The Problem for hosts_without_mpiprof.
Problem missing_installation(const Route& route, const ErrandResult& result);

}  // namespace mpiprof
