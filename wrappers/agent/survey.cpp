#include "wrappers/agent/survey.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "wrappers/agent/host_survey.hpp"
#include "wrappers/agent/scratch_directory.hpp"
#include "wrappers/agent/spool.hpp"
#include "wrappers/loader/dependencies.hpp"
#include "wrappers/loader/forwarding.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/message/this_host.hpp"
#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/rundir/rank_record.hpp"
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
    const ScratchDirectory run{temporary_folder()};
    const fs::path wrapper = fs::read_symlink("/proc/self/exe").replace_filename("mpiprof-rank");
    const Plan plan{
        .run_directory = run.path(), .rank_variables = {identity.variable}, .tool = {.name = tool}};
    run_silently({wrapper, encode_plan(plan), "true"});

    const fs::path folder = rank_folder(run.path(), identity.rank);
    const auto end = read_rank_end(folder);
    if (end && end->failure) return end->failure;
    if (end && end->exit_code == 0 && !list_profiles(folder).empty()) return std::nullopt;
    if (end && !end->warnings.empty()) return end->warnings.front();
    return Problem{.what = tool + " left no profile of a trivial program",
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

void survey_programs(const Record& order, Environment environment, HostSurvey& survey) {
    forward_variables(read_loader_plan(order), environment);
    if (const auto named = environment.get("I_MPI_PMI_LIBRARY")) survey.pmi_libraries.push_back(*named);
    for (const std::string& program : order.texts("programs")) {
        if (access(program.c_str(), X_OK) != 0) survey.missing_programs.push_back(program);
        for (const Dependency& needed : list_dependencies(program, environment)) {
            survey.libraries.push_back(
                {program, needed.name, needed.path.empty() ? "" : real_path(needed.path)});
            if (can_load_pmix(needed)) survey.pmi_libraries.emplace_back(pmix_library);
        }
    }
}

}  // namespace

void survey_host(const Record& order, Answer& answer) {
    const Environment environment = Environment::current();
    const RankIdentity identity = identify_own_rank(order.texts("rank_variables"));
    HostSurvey survey{.host = this_host(),
                      .shares_output = shares_run_directory(order.text("run"), order.text("id")),
                      .interfaces = identity.interfaces,

                      .perf_event_paranoid = read_perf_event_paranoid(),
                      .locked_memory = locked_memory_limit(),
                      .hardware_counters = can_count_cycles(),
                      .library_path = environment.get("LD_LIBRARY_PATH").value_or(""),
                      .preload = environment.get("LD_PRELOAD").value_or("")};
    survey_programs(order, environment, survey);
    for (const std::string& tool : order.texts("tools"))
        survey.trials.push_back({tool, try_tool(tool, identity)});
    answer.say("survey", {format_record(survey_record(survey))});
}

void survey_rank(const RankIdentity& identity, Answer& answer) {
    std::vector<std::string> fields{std::to_string(identity.rank), identity.variable};
    fields.insert(fields.end(), identity.clashes.begin(), identity.clashes.end());
    answer.say("rank", std::move(fields));
}

}  // namespace mpiprof
