#include "launcher/doctor/checks.hpp"

#include <algorithm>
#include <set>

#include "launcher/dialects/mpi_library.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using Checks = std::vector<Check>;

/// The libraries beside which the program's MPI would run.
std::vector<std::string> companions(const std::string& program, const HostSurvey& survey) {
    std::vector<std::string> names = survey.pmi_libraries;
    for (const NeededLibrary& needed : survey.libraries) {
        if (needed.program == program) names.push_back(needed.name);
    }
    return names;
}

Check check_mpi(const NeededLibrary& needed, const MpiLibrary& library, const HostSurvey& survey,
                const Dialect& dialect) {
    const std::string uses = needed.program + " uses " + library.title();
    const std::string launcher{dialect.title};
    if (!can_connect(library, companions(needed.program, survey), survey.interfaces)) {
        return {"program",
                Health::failed,
                {uses + ", which cannot connect to this launcher, " + launcher,
                 "its ranks would fail to start, or each run as a job of its own",
                 matching_launcher_remedy(library, dialect)}};
    }
    if (differs_in_version(library, dialect)) {
        return {"program",
                Health::warning,
                {.what = uses + ", which has a different version from the launcher, " + launcher,
                 .remedy = "use the mpirun that was installed with that library"}};
    }
    return {"program", Health::ok, {uses + ", which works with the launcher"}};
}

void check_programs(const HostSurvey& survey, const Expectation& expected, Checks& checks) {
    const std::size_t before = checks.size();
    for (const std::string& program : survey.missing_programs) {
        checks.push_back({"program",
                          Health::failed,
                          {.what = program + " is missing, or not executable",
                           .remedy = "put it on a shared file system, or copy it there"}});
    }
    for (const NeededLibrary& needed : survey.libraries) {
        const auto mpi = recognize_mpi_library(needed.name, needed.path);
        if (needed.path.empty()) {
            checks.push_back(
                {"program",
                 Health::failed,
                 {.what = needed.program + " needs " + needed.name + ", which the loader does not find",
                  .remedy = "install it there, or add its folder to LD_LIBRARY_PATH in this shell"}});
        } else if (mpi && expected.dialect != nullptr) {
            checks.push_back(check_mpi(needed, *mpi, survey, *expected.dialect));
        }
    }
    if (checks.size() == before && !survey.libraries.empty()) {
        checks.push_back({"program",
                          Health::ok,
                          {"all its libraries are found; there is no MPI library and launcher to compare"}});
    }
}

Check check_output(const HostSurvey& survey, const Expectation& expected) {
    if (survey.shares_output)
        return {"output folder", Health::ok, {expected.output_folder + " is shared and writable"}};
    return {"output folder",
            Health::warning,
            {expected.output_folder + " is not shared with the launching host",
             "ranks will write to $TMPDIR or /tmp, and mpiprof copies their files here after the job",
             "to avoid that step, choose a shared folder with -o DIR"}};
}

void check_tools(const HostSurvey& survey, Checks& checks) {
    const bool any_works =
        std::ranges::any_of(survey.trials, [](const ToolTrial& trial) { return !trial.failure; });
    for (const ToolTrial& trial : survey.trials) {
        const Health health = !trial.failure ? Health::ok : any_works ? Health::warning : Health::failed;
        checks.push_back({trial.tool, health, trial.failure.value_or(Problem{"recorded a test program"})});
    }
}

Check check_perf_permission(const HostSurvey& survey) {
    const std::string name = "perf_event_paranoid";
    if (!survey.perf_event_paranoid) {
        return {name,
                Health::warning,
                {.what = "this kernel has no perf events", .remedy = "the default tool does not need them"}};
    }
    const int level = *survey.perf_event_paranoid;
    const std::string is = std::to_string(level) + ": ordinary users may ";
    if (level <= 1) return {name, Health::ok, {is + "sample their programs, in the kernel too"}};
    if (level == 2)
        return {name, Health::ok, {is + "sample their programs, but not their time in the kernel"}};
    return {
        name,
        Health::warning,
        {.what = is + "not use perf",
         .remedy =
             "the default tool does not need it; for --tool=perf, ask an administrator to run: sudo sysctl kernel.perf_event_paranoid=2"}};
}

Check check_locked_memory(const HostSurvey& survey) {
    constexpr std::uint64_t comfortable = std::uint64_t{1} << 20;
    if (!survey.locked_memory) return {"locked memory", Health::ok, {"unlimited"}};
    const std::string limit = format_size(*survey.locked_memory) + " per process";
    if (*survey.locked_memory >= comfortable) return {"locked memory", Health::ok, {limit}};
    return {
        "locked memory",
        Health::warning,
        {.what = "only " + limit +
                 ", so perf's buffers are small, and there may be no room for many ranks on a host",
         .remedy =
             "the default tool needs none; for --tool=perf, raise `ulimit -l` for the ranks (memlock in /etc/security/limits.conf)"}};
}

Check check_counters(const HostSurvey& survey) {
    if (survey.hardware_counters) return {"hardware counters", Health::ok, {"available"}};
    return {
        "hardware counters",
        Health::warning,
        {.what = "not available to this user, as in most virtual machines; perf samples with a timer instead",
         .remedy = "for cache and branch misses, use --tool=cachegrind"}};
}

/// What a launcher adds behind the shell's value changes no load that the shell's value decides.
Check check_variable(const std::string& name, const std::string& in_shell, const std::string& on_rank) {
    if (in_shell == on_rank)
        return {name, Health::ok, {in_shell.empty() ? "unset, as in this shell" : "as in this shell"}};
    if (on_rank.starts_with(in_shell + ':'))
        return {name, Health::ok, {"as in this shell, with more entries at the end"}};
    const std::string gets = on_rank.empty() ? "ranks get none" : "ranks get " + on_rank;
    if (in_shell.empty()) return {name, Health::ok, {gets + "; this shell sets none"}};
    return {name,
            Health::warning,
            {gets + ", but this shell has " + in_shell,
             "the launcher or a remote shell changes it; mpiprof puts this shell's value back in front",
             "for runs without mpiprof, pass it with an option of the launcher (Open MPI: -x " + name +
                 "), and check ~/.bashrc"}};
}

}  // namespace

void check_host(const HostSurvey& survey, const Expectation& expected, Checkup& checkup) {
    Checks checks;
    check_programs(survey, expected, checks);
    if (!expected.output_folder.empty()) checks.push_back(check_output(survey, expected));
    check_tools(survey, checks);
    checks.push_back(check_perf_permission(survey));
    checks.push_back(check_locked_memory(survey));
    checks.push_back(check_counters(survey));
    checks.push_back(check_variable("LD_LIBRARY_PATH", expected.library_path, survey.library_path));
    checks.push_back(check_variable("LD_PRELOAD", expected.preload, survey.preload));
    for (Check& check : checks) {
        check.hosts = {survey.host};
        checkup.add(check);
    }
}

Check check_rank_numbers(std::span<const RecordLine> answers) {
    std::set<std::string> ranks;
    std::set<std::string> clashes;
    for (const RecordLine& answer : answers) {
        ranks.insert(answer.text(0));
        for (std::size_t field = 2; field < answer.fields.size(); ++field) clashes.insert(answer.text(field));
    }
    const std::string name = "rank numbers";
    const std::string variable = answers.front().text(1);
    const std::string source = variable.empty() ? "the launcher sets no variable that tells the rank"
                                                : "mpiprof takes the rank from " + variable;
    if (ranks.size() < answers.size()) {
        return {name,
                Health::failed,
                {std::to_string(answers.size()) + " processes would be recorded as " +
                     count_of(ranks.size(), "rank"),
                 source, "start the job with the launcher of its MPI, or set PMI_RANK for each process"}};
    }
    if (clashes.empty()) return {name, Health::ok, {source}};
    const std::vector<std::string> others{clashes.begin(), clashes.end()};
    return {name,
            Health::warning,
            {source + "; some ranks inherit another number in " + join(others, " and "),
             "it comes from this shell or an outer launcher, and can stop the program's MPI from starting",
             "if the job fails without mpiprof too: unset " + join(others, " ") +
                 "\nand in a Slurm job: export SLURM_MPI_TYPE=none"}};
}

}  // namespace mpiprof
