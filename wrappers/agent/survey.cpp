#include "wrappers/agent/survey.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "wrappers/agent/node_storage.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/tool_table.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

void run_silently(const std::vector<std::string>& words) {
    const std::vector<char*> argv = exec_array(words);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid = 0;
    if (posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ) == 0) waitpid(pid, nullptr, 0);
    posix_spawn_file_actions_destroy(&actions);
}

/// Profiles `true` just as a rank of this job would, so perf's buffers are sized for the ranks of this host.
std::optional<Problem> try_tool(const std::string& tool, const RankIdentity& identity) {
    const ScratchDirectory run;
    const fs::path wrapper = fs::read_symlink("/proc/self/exe").replace_filename("mpiprof-rank");
    const Plan plan{
        .run_directory = run.path(), .rank_variables = {identity.variable}, .tool = {.name = tool}};
    run_silently({wrapper, encode_plan(plan), "true"});

    const fs::path folder = rank_folder(run.path(), identity.rank);
    const auto end = read_rank_end(folder);
    if (end && end->failure) return end->failure;
    const bool has_profile = tool_info(tool).files.empty() || !list_profiles(folder).empty();
    if (end && end->exit_code == 0 && end->profile_complete && has_profile) return std::nullopt;
    if (end && !end->warnings.empty()) return end->warnings.front();
    return Problem{.what = tool + " recorded no profile of a small test program",
                   .remedy = "to see its messages, run on that host: mpiprof --tool=" + tool + " true"};
}

std::optional<int> read_perf_event_paranoid() {
    int level = 0;
    if (!(std::ifstream{"/proc/sys/kernel/perf_event_paranoid"} >> level)) return std::nullopt;
    return level;
}

std::optional<std::uint64_t> locked_memory_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
    return limit.rlim_cur;
}

bool can_count_cycles() {
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = PERF_TYPE_HARDWARE;
    event.config = PERF_COUNT_HW_CPU_CYCLES;
    event.exclude_kernel = 1;
    event.exclude_hv = 1;
    const long counter = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    return counter >= 0 && close(static_cast<int>(counter)) == 0;
}

constexpr std::string_view pmix_library = "libpmix.so";

/// Intel MPI does not link it, but has its name ready for dlopen.
bool can_load_pmix(const Dependency& library) {
    return library.name.starts_with("libmpi.so") &&
           file_text(library.path).find(pmix_library) != std::string::npos;
}

void survey_programs(const Record& request, Environment environment, HostSurvey& survey) {
    forward_variables(read_loader_plan(request), environment);
    if (const auto named = environment.get("I_MPI_PMI_LIBRARY")) survey.pmi_libraries.push_back(*named);
    for (const std::string& program : request.texts("programs")) {
        if (access(program.c_str(), X_OK) != 0) survey.missing_programs.push_back(program);
        for (const Dependency& needed : list_dependencies(program, environment)) {
            survey.libraries.push_back(
                {program, needed.name, needed.path.empty() ? "" : real_path(needed.path)});
            if (can_load_pmix(needed)) survey.pmi_libraries.emplace_back(pmix_library);
        }
    }
}

Record survey_record(const HostSurvey& survey) {
    Record record;
    record.add_text("name", survey.host);
    if (survey.shares_output) record.add("shares_output", {});
    record.add("interfaces", survey.interfaces);
    record.add("pmi_libraries", survey.pmi_libraries);
    for (const ToolTrial& trial : survey.trials) {
        const Problem failure = trial.failure.value_or(Problem{});
        record.add("trial", {trial.tool, failure.what, failure.cause, failure.remedy});
    }
    if (survey.perf_event_paranoid) record.add_number("paranoid", *survey.perf_event_paranoid);
    if (survey.locked_memory) record.add_number("locked_memory", *survey.locked_memory);
    if (survey.hardware_counters) record.add("hardware_counters", {});
    record.add_text("library_path", survey.library_path);
    record.add_text("preload", survey.preload);
    record.add("missing_programs", survey.missing_programs);
    for (const NeededLibrary& library : survey.libraries) {
        record.add("library", {library.program, library.name, library.path});
    }
    return record;
}

}  // namespace

void survey_host(const Record& request, Reply& reply) {
    const Environment environment = Environment::current();
    const RankIdentity identity = identify_own_rank(request.texts("rank_variables"));
    HostSurvey survey{.host = this_host(),
                      .shares_output = shares_run_directory(request.text("run"), request.text("id")),
                      .interfaces = identity.interfaces,
                      .perf_event_paranoid = read_perf_event_paranoid(),
                      .locked_memory = locked_memory_limit(),
                      .hardware_counters = can_count_cycles(),
                      .library_path = environment.get("LD_LIBRARY_PATH").value_or(""),
                      .preload = environment.get("LD_PRELOAD").value_or("")};
    survey_programs(request, environment, survey);
    for (const std::string& tool : request.texts("tools"))
        survey.trials.push_back({tool, try_tool(tool, identity)});
    reply.send("survey", {format_record(survey_record(survey))});
}

void survey_rank(const RankIdentity& identity, Reply& reply) {
    std::vector<std::string> fields{std::to_string(identity.rank), identity.variable};
    fields.insert(fields.end(), identity.clashes.begin(), identity.clashes.end());
    reply.send("rank", std::move(fields));
}

HostSurvey read_survey(const Record& record) {
    HostSurvey survey{.host = record.text("name"),
                      .shares_output = record.find("shares_output") != nullptr,
                      .interfaces = record.texts("interfaces"),
                      .pmi_libraries = record.texts("pmi_libraries"),
                      .perf_event_paranoid = record.number<int>("paranoid"),
                      .locked_memory = record.number<std::uint64_t>("locked_memory"),
                      .hardware_counters = record.find("hardware_counters") != nullptr,
                      .library_path = record.text("library_path"),
                      .preload = record.text("preload"),
                      .missing_programs = record.texts("missing_programs")};
    for (const RecordLine& line : record.lines) {
        if (line.key == "library") survey.libraries.push_back({line.text(0), line.text(1), line.text(2)});
        if (line.key != "trial") continue;
        ToolTrial& trial = survey.trials.emplace_back(ToolTrial{.tool = line.text(0)});
        if (!line.text(1).empty()) trial.failure = Problem{line.text(1), line.text(2), line.text(3)};
    }
    return survey;
}

}  // namespace mpiprof
