// Runs a job: the last checks, the run directory, the launcher's line, and repetitions.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "launcher/hosts/agents.hpp"
#include "launcher/job/hang_watch.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/job_end.hpp"
#include "launcher/job/loader_options.hpp"
#include "launcher/job/patching.hpp"
#include "launcher/job/repeated_input.hpp"
#include "launcher/job/run_directory.hpp"
#include "launcher/process/child_process.hpp"
#include "resolver/analysis/hangs/hangs.hpp"
#include "wrappers/agent/protocol.hpp"
#include "wrappers/container/container_line.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/rank_identity.hpp"
#include "wrappers/rundir/run_record.hpp"
#include "wrappers/rundir/sealed_variables.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/recording.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

std::string first_program(const Job& job) {
    return program_behind(job.line.sections.front().command);
}

fs::path wanted_run_directory(const Job& job) {
    return job.output ? fs::path{*job.output} : default_run_name(first_program(job));
}

/// What starts a job.
struct JobCommand {
    std::vector<std::string> words;
    Environment environment = Environment::current();
    std::string key;  ///< to the values of --env; empty where there are none
};

JobCommand command_for(const Job& job, const fs::path& run) {
    Plan plan = job.plan;
    plan.run_directory = fs::absolute(run);
    plan.installed_at = {node_program("mpiprof-rank", job.remote_prefix), installed_program("mpiprof-rank")};

    LaunchLine line = job.line;
    JobCommand command;
    command.key = seal_variables(plan, key_variable(line));
    if (!plan.sealed.key_variable.empty()) {
        // Hydra's -genvlist overlooks the last variable of its environment.
        command.environment.set_first(plan.sealed.key_variable, command.key);
        let_through(line, plan.sealed.key_variable);
    }

    std::vector<std::string> wrapper = node_program_words("mpiprof-rank", job.remote_prefix);
    wrapper.push_back(encode_plan(plan));
    command.words = wrapped_words(line, wrapper);
    return command;
}

/// Under `mpiprof exec` the line has no launcher, and the rank's variables show which one it is.
std::string binding_option(const Job& job) {
    if (job.line.has_launcher()) return std::string{job.line.dialect->advice.binding};
    return std::string{
        job.plan.launched ? dialect_of_rank_variable(identify_own_rank().variable).advice.binding : ""};
}

RunRecord new_run_record(const Job& job) {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return {.id = job.plan.run_id,
            .command = plain_words(job.line),
            .program = first_program(job),
            .tool = job.plan.tool.name,
            .size = job.plan.launched && !job.line.has_launcher() ? std::nullopt : stated_size(job.line),
            .started_ns = std::chrono::duration_cast<std::chrono::nanoseconds>(now).count(),
            .repetitions = job.repetitions,
            .binding_option = binding_option(job)};
}

/// Asks valgrind about the user's --tool-arg, where this host has valgrind.
void refuse_bad_valgrind_options(const ToolPlan& plan) {
    if (!tool_info(plan.name).uses_valgrind || plan.arguments.empty() || !find_on_path("valgrind")) return;

    // valgrind stops at the first option that it refuses. With this one last, it runs and writes nothing.
    const std::string last_option = "--end-of-trial";
    std::vector<std::string> words{"valgrind", "--tool=" + plan.name};
    words.insert(words.end(), plan.arguments.begin(), plan.arguments.end());
    words.insert(words.end(), {last_option, "/bin/sh"});
    std::vector<std::string> answer = output_of(words).lines;
    std::erase_if(answer, [](const std::string& line) {
        return !line.starts_with("valgrind: ") || line.starts_with("valgrind: Use --help");
    });
    if (answer.empty() || answer.front().ends_with(last_option)) return;
    const std::string cause = join(answer, "\n");
    // That is about this host's TMPDIR. The ranks may have another, and check their own.
    if (cause.find("Can't create client cmdline file") != std::string::npos) return;
    throw Error{{.what = "valgrind rejects a --tool-arg, so the program was not started",
                 .cause = cause,
                 .remedy = "to list its options: valgrind --tool=" + plan.name + " --help"},
                exit_status::cannot_start};
}

/// Checks the forced libraries on every host, so that no rank begins work that another must stop. Returns the
/// exit status where the job must not start, and has then printed why. If the launcher itself fails, the job
/// goes ahead: it shows the launcher's own message, and each rank checks its files again.
std::optional<int> check_libraries_on_hosts(const Route& route, const LoaderPlan& plan) {
    if (plan.forced.empty() || !may_use_other_hosts(route.line, Environment::current())) return std::nullopt;
    AgentRequest request{.task = agent_task::check_libraries,
                         .activity = "checking the forced libraries on every host"};
    add_loader_plan(request.arguments, plan);
    const AgentReplies result = run_agents(route, request);
    if (result.end.interrupt) return result.end.status();

    std::vector<Problem> problems = result.problems();
    if (!result.hosts_without_mpiprof.empty()) problems.push_back(missing_installation(route, result));
    if (problems.empty()) return std::nullopt;
    std::ranges::for_each(problems, print_problem);
    print_problem({.what = "the program was not started"});
    return exit_status::cannot_start;
}

void require_tool(const Job& job) {
    refuse_bad_valgrind_options(job.plan.tool);
    if (may_use_other_hosts(job.line, Environment::current())) return;
    if (const auto problem = find_missing_tool(job.plan.tool))
        throw Error{*problem, exit_status::cannot_start};
}

void print_notes(const Job& job) {
    if (job.quiet) return;
    std::ranges::for_each(job.notes, print_problem);
    if (const std::string notice = tool_notice(job.plan.tool); !notice.empty())
        print_problem({.what = notice});
}

/// The job has started, and must not fail because of this record.
void note_expected_libraries(const Job& job, const fs::path& run) {
    try {
        record_expected_libraries(run, job.programs, job.plan.loader);
    } catch (const Error& error) {
        print_problem(error.problem());
    }
}

std::vector<std::string> stacks_command_for(const Job& job, const fs::path& run) {
    if (!may_use_other_hosts(job.line, Environment::current())) return {};
    std::vector<std::string> words{fs::read_symlink("/proc/self/exe"), "stacks", "--format=json",
                                   "--launcher=job", fs::absolute(run)};
    if (job.remote_prefix) words.push_back("--remote-prefix=" + *job.remote_prefix);
    return words;
}

ChildEnd launch(const Job& job, const fs::path& run) {
    const JobCommand command = command_for(job, run);
    if (job.verbose) print_problem({.what = "running " + shell_line(command.words)});
    const KeyFile key_file{run, command.key};
    HangWatch watch;
    const auto meanwhile = [&] {
        note_expected_libraries(job, run);
        if (job.hang_timeout) {
            watch.start({run, {}, job.hang_timeout, stacks_command_for(job, run)});
        } else if (job.plan.tool.mpi_timing && planned_tool(job.plan.tool).samples) {
            watch.start({run, job.plan.ranks});
        }
    };
    return run_child({.words = command.words,
                      .environment = command.environment,
                      .output_to_stderr = job.output_to_stderr,
                      .meanwhile = meanwhile,
                      .must_end = [&] { return watch.has_timed_out(); }});
}

/// A launcher ends a job once one of its ranks has failed, and then this process too. So the stacks come
/// first.
int run_watching_rank(const JobCommand& command, const Job& job, const fs::path& run,
                      const std::function<void(const std::string& run)>& on_hang) {
    HangWatch watch;
    const auto must_end = [&] {
        if (!watch.has_timed_out()) return false;
        RunRecord record = read_run_record(run);
        record.exit_status = exit_status::hung;
        record.has_hung = true;
        write_run_record(run, record);
        on_hang(run);
        return true;
    };
    const ChildEnd end = run_child({.words = command.words,
                                    .environment = command.environment,
                                    .meanwhile =
                                        [&] {
                                            watch.start({run, {}, job.hang_timeout});
                                        },
                                    .must_end = must_end});
    if (end.timed_out) return exit_status::hung;
    return ChildEnd{end.exit_code, end.signal}.status();
}

void throw_if_launcher_is_broken(const Job& job, const fs::path& run) {
    try {
        if (job.line.has_launcher()) check_unasked_launcher(job.line.launcher);
    } catch (const BrokenLauncher&) {
        release_run_directory(run, job.output.has_value());
        throw;
    }
}

Job repetition_of(Job job, const fs::path& run, std::uint32_t number) {
    job.plan.run_id = random_run_id();
    job.output = repetition_folder(run, number);
    job.repetitions = 1;
    job.quiet = true;  // the first repetition has printed the notes
    return job;
}

}  // namespace

std::vector<std::string> dry_run_job(const Job& job) {
    const fs::path run = wanted_run_directory(job);
    if (job.output) refuse_used_folder(run);
    require_tool(job);
    print_notes(job);
    JobCommand command = command_for(job, run);
    const std::string variable = key_variable(job.line);
    if (!command.key.empty() && !variable.empty())
        command.words.insert(command.words.begin(), {"env", variable + '=' + command.key});
    return command.words;
}

JobResult run_job(const Job& job) {
    require_tool(job);
    const fs::path run = claim_run_directory(wanted_run_directory(job), !job.output);
    RunRecord record = new_run_record(job);
    write_run_record(run, record);
    print_notes(job);
    if (const auto status = check_libraries_on_hosts(job.route(), job.plan.loader)) {
        release_run_directory(run, job.output.has_value());
        return {.run = run, .status = *status, .stopped = true};
    }

    prepare_patches(job, run);
    const ChildEnd end = launch(job, run);
    if (end.status() != 0 && !end.interrupt && list_ranks(run).empty()) throw_if_launcher_is_broken(job, run);
    record.has_hung = end.timed_out;
    JobResult result =
        finish_job(job, run, std::move(record), end.timed_out ? ChildEnd{exit_status::hung} : end);
    result.has_hung = end.timed_out;
    result.was_interrupted = end.interrupt.has_value();
    return result;
}

int exec_rank(Job job, const std::function<void(const std::string& run)>& on_hang) {
    job.plan.launched = true;
    job.plan.run_id.clear();  // no launcher of mpiprof's could fetch files from the nodes
    require_tool(job);
    const fs::path run = wanted_run_directory(job);
    join_run_directory(run);
    if (!is_run_directory(run)) write_run_record(run, new_run_record(job));

    const JobCommand command = command_for(job, run);
    if (job.hang_timeout && identify_own_rank().rank == 0)
        return run_watching_rank(command, job, run, on_hang);
    const std::vector<std::string>& words = command.words;
    execve(words.front().c_str(), exec_array(words).data(), exec_array(command.environment.entries()).data());
    throw Error{{.what = "cannot start " + words.front() + ": " + system_message(errno)}};
}

JobResult repeat_job(const Job& job) {
    const RepeatedInput input;
    JobResult result = run_job(job);
    for (std::uint32_t number = 2; number <= job.repetitions && result.status == 0 && result.ranks > 0;
         ++number) {
        if (!job.quiet)
            print_problem(
                {.what = "repetition " + std::to_string(number) + " of " + std::to_string(job.repetitions)});
        input.rewind();
        try {
            result.status = run_job(repetition_of(job, result.run, number)).status;
            if (result.status != 0) input.explain_failure();
        } catch (const Error& error) {
            print_problem(error.problem());  // the repetitions so far still get their summary
            result.status = error.status().value_or(exit_status::cannot_start);
        }
    }
    return result;
}

}  // namespace mpiprof
