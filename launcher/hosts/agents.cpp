#include "launcher/hosts/agents.hpp"

#include <algorithm>
#include <cstring>

#include "launcher/cli/terminal.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view missing_mark = "@mpiprof-missing ";
constexpr std::size_t kept_output_lines = 12;

fs::path agent_on_nodes(const Route& route) {
    return node_program("mpiprof-agent", route.remote_prefix);
}

/// A shell starts the agent, so that a host without mpiprof can say so.
std::vector<std::string> agent_command(const Route& route, const AgentRequest& request) {
    Record record = request.arguments;
    record.add_text("task", std::string{request.task});
    record.add("rank_variables", rank_variables(route.line));
    const std::string script = R"(for p in "$0" "$1"; do test -x "$p" && exec "$p" "$2"; done; echo ")" +
                               std::string{missing_mark} + R"sh($(uname -n)" >&2)sh";
    return {"/bin/sh",
            "-c",
            script,
            agent_on_nodes(route),
            installed_program("mpiprof-agent"),
            encode_record(std::move(record))};
}

class ReplyCollector {
public:
    explicit ReplyCollector(const AgentRequest& request) : request_{request} {}

    void read(std::string_view line) {
        if (const auto frame = frames_.read(line)) {
            for (const RecordLine& message : frame->messages) take(frame->sender, message);
        } else if (const std::size_t mark = line.find(missing_mark); mark != std::string_view::npos) {
            result_.hosts_without_mpiprof.emplace(line.substr(mark + missing_mark.size()));
        } else if (line.find_first_not_of("-= \r") != std::string_view::npos &&
                   result_.launcher_output.size() < kept_output_lines) {
            result_.launcher_output.emplace_back(line.substr(0, 200));
        }
    }

    AgentReplies finish(const ChildEnd& end) {
        result_.end = end;
        result_.damaged = frames_.saw_damage();
        return result_;
    }

private:
    void take(SenderId sender, const RecordLine& message) {
        HostReply& reply = result_.hosts[sender];
        if (message.key == "host") {
            reply.host = message.text(0);
        } else if (message.key == "problem") {
            reply.problems.push_back({message.text(0), message.text(1), message.text(2)});
        } else if (message.key == "done") {
            reply.done = true;
        } else if (request_.on_message && !failed_.contains(sender)) {
            try {
                request_.on_message(sender, message);
            } catch (const Error& error) {
                reply.problems.push_back(error.problem());
                failed_.insert(sender);
            }
        }
    }

    const AgentRequest& request_;
    FrameReader frames_;
    AgentReplies result_;
    std::set<SenderId> failed_;
};

}  // namespace

bool AgentReplies::is_complete() const {
    return end.status() == 0 && !end.timed_out && !damaged && !hosts.empty() &&
           hosts_without_mpiprof.empty() &&
           std::ranges::all_of(hosts, [](const auto& entry) { return entry.second.done; });
}

std::string AgentReplies::why_incomplete() const {
    if (end.interrupt) return "mpiprof was interrupted";
    std::string why = "the launcher ended with status " + std::to_string(end.status());
    if (end.signal) why = "the launcher was killed by a signal: " + std::string{strsignal(*end.signal)};
    if (end.status() == 0)
        why = damaged ? "the launcher damaged the hosts' replies" : "not every host replied";
    if (end.timed_out) why = "the launcher did not respond, so mpiprof stopped it";
    if (damaged) return why;
    for (const std::string& line : launcher_output) why += "\n| " + line;
    return why;
}

std::vector<Problem> AgentReplies::problems() const {
    ProblemGroups groups;
    for (const auto& [sender, reply] : hosts) {
        for (const Problem& problem : reply.problems) groups.add(problem, reply.host);
    }
    return groups.grouped();
}

AgentReplies run_agents(const Route& route, const AgentRequest& request) {
    const std::vector<std::string> words = agent_words(route.line, agent_command(route, request));
    if (route.verbose) print_problem({.what = request.activity + ": " + shell_line(words)});
    TerminalProgress progress;
    progress.update(request.activity, 0, 0);
    ReplyCollector collector{request};
    // The job may still hold every core. Other launchers start their daemons with srun too.
    Environment environment = Environment::current();
    environment.set("SLURM_OVERLAP", "1");
    return collector.finish(
        run_child({.words = words,
                   .environment = environment,
                   .on_line = [&collector](std::string_view line) { collector.read(line); },
                   .idle_timeout = request.idle_timeout}));
}

Problem missing_installation(const Route& route, const AgentReplies& result) {
    const std::vector<std::string> hosts{result.hosts_without_mpiprof.begin(),
                                         result.hosts_without_mpiprof.end()};
    const std::string prefix = agent_on_nodes(route).parent_path().parent_path();
    return {.what = "mpiprof is not installed in " + prefix + " on " + format_hosts(hosts),
            .remedy =
                "copy its bin and lib folders to that path on each host,\n"
                "or give their location with --remote-prefix=DIR"};
}

fs::path installed_program(std::string_view name) {
    fs::path program = fs::read_symlink("/proc/self/exe").replace_filename(name);
    if (is_executable_file(program)) return program;
    // Under `mpiprof exec`, Cray's PALS starts a copy of mpiprof alone. The ranks check the version.
    if (const auto on_path = find_on_path(std::string{name})) return fs::absolute(*on_path);
    throw Error{{.what = "this installation of mpiprof lacks " + program.string(),
                 .remedy = "install all of it, with: cmake --install build --prefix DIR\n"
                           "if the launcher has copied mpiprof there, put mpiprof's bin folder on PATH"}};
}

fs::path node_program(std::string_view name, const std::optional<std::string>& remote_prefix) {
    return remote_prefix ? fs::path{*remote_prefix} / "bin" / name : installed_program(name);
}

std::vector<std::string> node_program_words(std::string_view name,
                                            const std::optional<std::string>& remote_prefix) {
    const fs::path remote = node_program(name, remote_prefix);
    if (is_executable_file(remote)) return {remote};

    // This host may run ranks too, and has mpiprof in another place.
    return {"/bin/sh", "-c", R"(p=$0; test -x "$p" || p=$1; shift; exec "$p" "$@")", remote,
            installed_program(name)};
}

void ProblemGroups::add(const Problem& problem, const std::string& host, std::optional<RankNumber> rank) {
    const auto known = std::ranges::find(groups_, problem, &Group::problem);
    Group& group = known != groups_.end() ? *known : groups_.emplace_back(Group{.problem = problem});
    if (rank) group.ranks.push_back(*rank);
    group.hosts.push_back(host);
}

std::vector<Problem> ProblemGroups::grouped() const {
    std::vector<Problem> problems;
    for (const Group& group : groups_) {
        problems.push_back(group.problem);
        const std::string where =
            group.ranks.empty() ? format_hosts(group.hosts) : name_ranks(group.ranks, group.hosts);
        problems.back().what.insert(0, where + ": ");
    }
    return problems;
}

}  // namespace mpiprof
