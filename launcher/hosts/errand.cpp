#include "launcher/hosts/errand.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <memory>

#include "launcher/cli/terminal_progress.hpp"
#include "launcher/hosts/node_program.hpp"
#include "launcher/hosts/problem_groups.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/plan.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view missing_mark = "@mpiprof-missing ";
constexpr std::size_t kept_output_lines = 12;

std::filesystem::path errand_program_on_nodes(const Route& route) {
    return node_program("mpiprof-errand", route.remote_prefix);
}

/// A shell stands in front, so that a host without mpiprof can say so.
std::vector<std::string> errand_command(const Route& route, const Errand& errand) {
    Record order = errand.order;
    order.add_text("errand", std::string{errand.name});
    order.add("rank_variables", rank_variables(route.line));
    const std::string script = R"(for p in "$0" "$1"; do test -x "$p" && exec "$p" "$2"; done; echo ")" +
                               std::string{missing_mark} + R"sh($(uname -n)" >&2)sh";
    return {"/bin/sh",
            "-c",
            script,
            errand_program_on_nodes(route),
            installed_program("mpiprof-errand"),
            encode_record(std::move(order))};
}

/// Its thread must leave every signal to run_child.
std::unique_ptr<TerminalProgress> progress_without_signals() {
    sigset_t all;
    sigset_t former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    auto progress = std::make_unique<TerminalProgress>();
    pthread_sigmask(SIG_SETMASK, &former, nullptr);
    return progress;
}

class Listener {
public:
    explicit Listener(const Errand& errand) : errand_{errand} {}

    void read(std::string_view line) {
        if (const auto heard = frames_.read(line)) {
            for (const RecordLine& message : heard->messages) take(heard->speaker, message);
        } else if (const std::size_t mark = line.find(missing_mark); mark != std::string_view::npos) {
            result_.hosts_without_mpiprof.emplace(line.substr(mark + missing_mark.size()));
        } else if (line.find_first_not_of("-= \r") != std::string_view::npos &&
                   result_.launcher_output.size() < kept_output_lines) {
            result_.launcher_output.emplace_back(line.substr(0, 200));
        }
    }

    ErrandResult finish(const ChildEnd& end) {
        result_.end = end;
        result_.damaged = frames_.saw_damage();
        return result_;
    }

private:
    void take(SpeakerId speaker, const RecordLine& message) {
        HostAnswer& answer = result_.answers[speaker];
        if (message.key == "host") {
            answer.host = message.text(0);
        } else if (message.key == "problem") {
            answer.problems.push_back({message.text(0), message.text(1), message.text(2)});
        } else if (message.key == "done") {
            answer.done = true;
        } else if (errand_.listen && !given_up_.contains(speaker)) {
            try {
                errand_.listen(speaker, message);
            } catch (const Error& error) {
                answer.problems.push_back(error.problem());
                given_up_.insert(speaker);
            }
        }
    }

    const Errand& errand_;
    FrameReader frames_;
    ErrandResult result_;
    std::set<SpeakerId> given_up_;
};

}  // namespace

bool ErrandResult::heard_all() const {
    return end.status() == 0 && !end.timed_out && !damaged && !answers.empty() &&
           hosts_without_mpiprof.empty() &&
           std::ranges::all_of(answers, [](const auto& entry) { return entry.second.done; });
}

std::string ErrandResult::why_unheard() const {
    if (end.interrupt) return "mpiprof was interrupted";
    std::string why = "the launcher ended with status " + std::to_string(end.status());
    if (end.signal) why = "the launcher died of a signal: " + std::string{strsignal(*end.signal)};
    if (end.status() == 0) why = damaged ? "the launcher garbled the answers" : "not every host answered";
    if (end.timed_out) why = "the launcher fell silent, and was ended";
    if (damaged) return why;
    for (const std::string& line : launcher_output) why += "\n| " + line;
    return why;
}

std::vector<Problem> ErrandResult::problems() const {
    ProblemGroups groups;
    for (const auto& [speaker, answer] : answers) {
        for (const Problem& problem : answer.problems) groups.add(problem, answer.host);
    }
    return groups.told();
}

ErrandResult run_errand(const Route& route, const Errand& errand) {
    const std::vector<std::string> words = errand_words(route.line, errand_command(route, errand));
    if (route.verbose) print_problem({.what = errand.activity + ": " + shell_line(words)});
    const auto progress = progress_without_signals();
    progress->update(errand.activity, 0, 0);
    Listener listener{errand};
    return listener.finish(run_child({.words = words,
                                      .on_line = [&listener](std::string_view line) { listener.read(line); },
                                      .patience = errand.patience}));
}

Problem missing_installation(const Route& route, const ErrandResult& result) {
    const std::vector<std::string> hosts{result.hosts_without_mpiprof.begin(),
                                         result.hosts_without_mpiprof.end()};
    const std::string prefix = errand_program_on_nodes(route).parent_path().parent_path();
    return {.what = "mpiprof is not installed in " + prefix + " on " + format_hosts(hosts),
            .remedy =
                "copy its bin and lib folders to that path on each host,\n"
                "or say where they are, with --remote-prefix=DIR"};
}

}  // namespace mpiprof
