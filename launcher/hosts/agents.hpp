// launcher/hosts reaches the hosts of a job outside the job itself. It starts mpiprof-agent with the job's
// own launcher line, and collects the replies (see wrappers/agent/protocol.hpp). gather.hpp uses that to copy
// files from hosts that do not share the run directory.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/dialects/launch_line.hpp"
#include "launcher/process/child_process.hpp"
#include "wrappers/agent/protocol.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

/// How to reach the hosts.
struct Route {
    LaunchLine line;
    std::optional<std::string> remote_prefix;
    bool verbose = false;
};

struct AgentRequest {
    std::string_view task;  ///< one of agent_task
    std::string activity;   ///< shown when it takes long
    Record arguments;

    /// Gets the task's own messages. If it throws an Error, further messages of that sender are dropped.
    std::function<void(SenderId, const RecordLine&)> on_message;
    std::chrono::seconds idle_timeout{120};
};

struct HostReply {
    std::string host;
    std::vector<Problem> problems;
    bool done = false;
};

struct AgentReplies {
    ChildEnd end;
    std::map<SenderId, HostReply> hosts;
    std::set<std::string> hosts_without_mpiprof;
    std::vector<std::string> launcher_output;  ///< its first lines
    bool damaged = false;                      ///< the launcher has damaged a reply

    /// Whether every host sent its whole reply. They may still have had problems.
    bool is_complete() const;

    /// Why not, for a Problem's cause.
    std::string why_incomplete() const;

    /// The hosts' problems, each once, with its hosts.
    std::vector<Problem> problems() const;
};

AgentReplies run_agents(const Route& route, const AgentRequest& request);

/// The Problem for hosts_without_mpiprof.
Problem missing_installation(const Route& route, const AgentReplies& result);

/// One of mpiprof's programs: beside the running mpiprof, or else on PATH. Throws an Error without it.
std::filesystem::path installed_program(std::string_view name);

/// The same program on the other hosts.
std::filesystem::path node_program(std::string_view name, const std::optional<std::string>& remote_prefix);

/// The words that start one of those programs on any host of a job.
std::vector<std::string> node_program_words(std::string_view name,
                                            const std::optional<std::string>& remote_prefix);

/// Collects the problems of many ranks or hosts, so that equal ones are reported once.
class ProblemGroups {
public:
    void add(const Problem& problem, const std::string& host, std::optional<RankNumber> rank = std::nullopt);

    /// Each opens with its ranks and hosts: "ranks 2-3 (node2): ...", or "node[1-2]: ...".
    std::vector<Problem> grouped() const;

private:
    struct Group {
        Problem problem;
        std::vector<RankNumber> ranks;
        std::vector<std::string> hosts;
    };
    std::vector<Group> groups_;
};

}  // namespace mpiprof
