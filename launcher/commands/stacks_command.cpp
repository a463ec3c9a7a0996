// mpiprof stacks
#include <algorithm>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/symbol_options.hpp"
#include "launcher/commands/view_options.hpp"
#include "launcher/hosts/gather.hpp"
#include "launcher/job/job.hpp"
#include "resolver/pipeline/live_stacks.hpp"
#include "wrappers/agent/node_storage.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

LaunchLine line_to_hosts(const std::string& given, const std::string& run) {
    const bool is_of_job = given == "job";
    std::vector<std::string> words;
    for (const std::string_view word : split(given, ' ')) {
        if (!word.empty()) words.emplace_back(word);
    }
    if (is_of_job) words = recorded_launch_line(run);
    if (words.empty() || !is_launcher_name(words.front())) {
        throw usage_error("--launcher cannot be '" + given + "'",
                          "give a launcher with its options, as in --launcher='mpirun -H node1,node2', or "
                          "--launcher=job for those of the job");
    }
    LaunchLine line = read_launcher_line("stacks", {}, words).line;
    if (is_of_job && gets_new_nodes(line)) {
        throw usage_error("outside the job's allocation, " + words.front() + " would get other nodes",
                          "name the job, as in --launcher='srun --jobid=1234'");
    }
    return line;
}

Report report_with_other_hosts(const Options& options, const ReportRequest& request, Progress& progress) {
    const Route route{
        .line = line_to_hosts(options.value("launcher").value_or(""), request.load.inputs.front()),
        .remote_prefix = remote_prefix(options)};
    const ScratchDirectory view;
    std::vector<Problem> problems;
    Report report = build_stack_report(request, progress, [&] {
        problems = gather_states(request.load.inputs.front(), view.path(), route);
        return view.path().string();
    });
    if (!problems.empty()) report.sections.back().fields["idle_ns"] = nullptr;
    std::ranges::move(problems, std::back_inserter(report.sections.back().warnings));
    return report;
}

int run_stacks(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    if (options.operands().size() != 1) {
        throw usage_error("stacks needs one run directory",
                          "name the folder that the job writes to: that of -o, or mpiprof.PROGRAM.DATE-TIME");
    }
    const ReportFormat& format = chosen_format(options);
    ReportRequest request{load_request(options, options.operands()), basic_view(options)};
    request.view.verbose = options.has("verbose");
    const OutputOptions how{output_style(options), options.number("top"), request.view.verbose};

    TerminalProgress progress;
    Report report = options.has("launcher") ? report_with_other_hosts(options, request, progress)
                                            : build_stack_report(request, progress);
    const std::string output = format.write(report, how);
    progress.finish();
    write_output(output, options.value("output"));
    if (!format.for_terminal || options.has("output"))
        std::ranges::for_each(report.warnings(), print_problem);
    return 0;
}

}  // namespace

Command stacks_command() {
    const OptionGroup showing{"Showing",
                              {text_or_json_option(),
                               {"ranks", "LIST", "show only the stacks of these ranks, such as 0,4-7"},
                               {"top", "N", "show N different stacks; 0 shows all"},
                               {"verbose", "", "show every frame and every operation"},
                               {"output", "FILE", "write to FILE instead of standard output", 'o'},
                               {"jobs", "N", "use N threads (default: one for each CPU)"}}};
    const OptionGroup reaching{
        "Hosts that do not share the run directory",
        {{"launcher", "LINE",
          "fetch their stacks with this launcher and its options, which must start a process on each; `job` "
          "stands for the job's own"},
         remote_prefix_option()}};
    return {
        .summary = "show where every rank stands, and who waits for whom",
        .usage = {"mpiprof stacks [OPTIONS] RUN"},
        .description =
            "Shows the stack of every rank of a running job, or where the ranks stood when the job was interrupted or killed. "
            "Ranks with equal stacks are shown together. For each MPI call it shows the peer, the tag, the communicator, "
            "and how long the call has lasted. It says whether the waits prove a deadlock, and otherwise names the ranks "
            "that the others wait for. Run it on any host that sees the run directory. No rank is stopped or disturbed.",
        .groups = {showing, reaching, symbol_options()},
        .examples = {{"See why a job makes no progress", "mpiprof stacks RUN"},
                     {"The same under Slurm, where the nodes do not share RUN",
                      "mpiprof stacks --launcher='srun --jobid=1234' RUN"},
                     {"Let a script ask for the ranks in a deadlock",
                      "mpiprof stacks --format=json RUN | jq .deadlock"}},
        .run = run_stacks};
}

}  // namespace mpiprof
