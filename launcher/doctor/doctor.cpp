#include "launcher/doctor/doctor.hpp"

#include <algorithm>

#include "launcher/doctor/checks.hpp"
#include "launcher/hosts/agents.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/job_line.hpp"
#include "launcher/job/loader_options.hpp"
#include "wrappers/agent/node_storage.hpp"
#include "wrappers/agent/protocol.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/run_record.hpp"
#include "wrappers/rundir/tool_table.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

/// The folder in which a run directory of this name would be made.
fs::path nearest_folder(const std::string& output) {
    fs::path folder = fs::absolute(output.empty() ? "." : output).lexically_normal();
    std::error_code ignored;
    while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
    return (folder / "").parent_path();
}

class Examination {
public:
    explicit Examination(const Options& options)
        : options_{options}, route_{.remote_prefix = remote_prefix(options)} {
        const Environment shell = Environment::current();
        expected_.library_path = shell.get("LD_LIBRARY_PATH").value_or("");
        expected_.preload = shell.get("LD_PRELOAD").value_or("");
        route_.verbose = options.has("verbose");
        const auto tool = options.choice("tool", examined_tools());
        survey_request_.add("tools", tool ? std::vector{*tool} : examined_tools());
    }

    Checkup run(std::span<const OptionGroup> groups, Arguments arguments) {
        read_line(groups, arguments);
        add_loader_plan(survey_request_, choose_loader_plan(options_, line_variables(route_.line)).plan);
        prepare_output();
        if (route_.line.has_launcher()) survey_through_launcher();
        if (!reached_hosts_) {
            route_ = {.verbose = route_.verbose};  // what holds for this host is still worth knowing
            check_installation(survey());
        }
        std::ranges::sort(surveys_, {}, &HostSurvey::host);
        expected_.dialect = route_.line.dialect;
        for (const HostSurvey& host : surveys_) check_host(host, expected_, checkup_);
        return checkup_;
    }

private:
    void read_line(std::span<const OptionGroup> groups, Arguments arguments) {
        try {
            route_.line = read_launcher_line("doctor", groups, arguments).line;
        } catch (const BrokenLauncher& broken) {
            const bool crashed = !broken.crashed.empty();
            checkup_.add({"launcher", Health::failed,
                          crashed ? explain_crash({broken.crashed, "--version"}).value_or(broken.problem())
                                  : broken.problem()});
            return;
        }
        std::vector<LauncherOption>& first = route_.line.sections.front().options;
        if (first.empty()) first.push_back({"n", {"1"}, {"-n", "1"}});
        for (LineSection& section : route_.line.sections) {
            if (!section.command.empty()) add_program(section);
        }
    }

    void add_program(LineSection& section) {
        if (const auto file = locate_program(route_.line, section)) {
            survey_request_.add_text("programs", file->lexically_normal());
        } else if (section.command.front().starts_with('/')) {
            survey_request_.add_text("programs", section.command.front());  // the nodes may have it
        } else {
            checkup_.add({"program", Health::failed, missing_program(route_.line, section).problem()});
        }
    }

    /// Makes an empty run directory, which the hosts look for.
    void prepare_output() {
        const fs::path folder = nearest_folder(options_.value("output").value_or("."));
        try {
            const fs::path& probe = probe_.emplace(folder).path();
            write_run_record(probe, {.id = probe.filename()});
            survey_request_.add_text("run", probe);
            survey_request_.add_text("id", probe.filename());
            expected_.output_folder = folder;
        } catch (const Error& error) {
            checkup_.add({"output folder",
                          Health::failed,
                          {.what = error.problem().what,
                           .remedy = "choose a place that you can write to, with -o DIR"}});
        }
    }

    AgentReplies survey() {
        const auto on_message = [this](SenderId, const RecordLine& message) {
            if (message.key == "rank") ranks_.push_back(message);
            if (message.key == "survey") surveys_.push_back(read_survey(parse_record(message.text(0))));
        };
        AgentReplies result = run_agents(route_, {.task = agent_task::survey,
                                                  .activity = "checking the hosts",
                                                  .arguments = survey_request_,
                                                  .on_message = on_message,
                                                  .idle_timeout = std::chrono::seconds{60}});
        if (result.end.interrupt) throw Error{{.what = "interrupted"}, result.end.status()};
        return result;
    }

    void survey_through_launcher() {
        const AgentReplies result = survey();
        std::set<std::string> hosts = result.hosts_without_mpiprof;
        for (const auto& [sender, reply] : result.hosts) hosts.insert(reply.host);
        reached_hosts_ = !hosts.empty();
        const std::string name = route_.line.launcher + " (" + std::string{route_.line.dialect->title} + ')';
        if (reached_hosts_ && result.end.status() == 0 && !result.end.timed_out && !result.damaged) {
            checkup_.add(
                {"launcher", Health::ok, {name + " starts processes on " + count_of(hosts.size(), "host")}});
        } else {
            checkup_.add({"launcher", Health::failed, launcher_failure(name, result)});
        }
        check_installation(result);
        if (!ranks_.empty()) checkup_.add(check_rank_numbers(ranks_));
    }

    Problem launcher_failure(const std::string& name, const AgentReplies& result) const {
        const std::vector<std::string> trial = agent_words(route_.line, std::vector<std::string>{"hostname"});
        const Problem plain{
            name + " does not start processes with these options", result.why_incomplete(),
            "first make this command work; each host must accept ssh without asking for a password:\n" +
                shell_line(trial)};
        return result.end.crashed() ? explain_crash(trial).value_or(plain) : plain;
    }

    void check_installation(const AgentReplies& result) {
        for (const auto& [sender, reply] : result.hosts) {
            for (const Problem& problem : reply.problems)
                checkup_.add({"mpiprof", Health::failed, problem, {reply.host}});
            if (!reply.done) {
                checkup_.add({"mpiprof",
                              Health::failed,
                              {"the checks did not finish", result.why_incomplete(),
                               "run `mpiprof doctor` on that host"},
                              {reply.host}});
            } else if (reply.problems.empty()) {
                checkup_.add({"mpiprof", Health::ok, {"installed, in the same version"}, {reply.host}});
            }
        }
        if (!result.hosts_without_mpiprof.empty()) {
            checkup_.add({"mpiprof", Health::failed, missing_installation(route_, result)});
        }
    }

    const Options& options_;
    Route route_;
    Record survey_request_;
    Expectation expected_;
    std::optional<ScratchDirectory> probe_;
    std::vector<HostSurvey> surveys_;
    std::vector<RecordLine> ranks_;
    bool reached_hosts_ = false;
    Checkup checkup_;
};

}  // namespace

std::vector<std::string> examined_tools() {
    std::vector<std::string> names;
    for (const ToolInfo& tool : tool_infos) {
        if (tool.checked_by_doctor) names.emplace_back(tool.name);
    }
    return names;
}

Checkup check_setup(std::span<const OptionGroup> groups, Arguments arguments, const Options& options) {
    return Examination{options}.run(groups, arguments);
}

}  // namespace mpiprof
