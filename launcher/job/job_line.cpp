#include "launcher/job/job_line.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "launcher/dialects/split_line.hpp"
#include "launcher/job/misplaced_launcher.hpp"
#include "launcher/process/child_process.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/search_path.hpp"

namespace mpiprof {
namespace {

BrokenLauncher missing_launcher(const std::string& name) {
    const char* remedy =
        dialect_of_name(name) == &slurm()
            ? "run this on a host of the Slurm cluster, or use your MPI's launcher:\nmpiprof mpirun -np 4 ./a.out"
            : "load your MPI (module load openmpi, or apt install openmpi-bin), or name its "
              "launcher:\nmpiprof /opt/mpi/bin/mpirun -np 4 ./a.out";
    return {{.what = "cannot find the launcher " + name, .remedy = remedy}, exit_status::not_found, ""};
}

std::string default_launcher() {
    return find_on_path("mpirun") || !find_on_path("mpiexec") ? "mpirun" : "mpiexec";
}

const Dialect& ask_dialect(const std::string& launcher) {
    if (!find_on_path(launcher)) throw missing_launcher(launcher);
    if (const Dialect* named = dialect_of_name(launcher)) return *named;
    std::string answer;
    const ChildEnd end = run_child({.words = {launcher, "--version"},
                                    .on_line = [&answer](std::string_view line) { (answer += line) += '\n'; },
                                    .patience = std::chrono::seconds{60}});
    if (end.interrupt) throw Error{{.what = "interrupted"}, end.status()};
    if (end.crashed())
        throw BrokenLauncher{launcher_crash(launcher, end), exit_status::cannot_start, launcher};
    if (end.exit_code == exit_status::not_found) {  // the loader's status for a missing library
        throw BrokenLauncher{
            {.what = launcher + " does not start",
             .cause = answer.substr(0, answer.find('\n')),
             .remedy = "load the environment of its MPI (module load ...), or install that again"},
            exit_status::cannot_start,
            ""};
    }
    return dialect_of_version(answer);
}

/// Up to version 4, Open MPI's mpirun and mpiexec are links to it.
bool is_orterun(const std::string& launcher) {
    std::error_code broken_link;
    return std::filesystem::canonical(find_on_path(launcher).value_or(""), broken_link).filename() ==
           "orterun";
}

/// As a program, such a launcher would be profiled in place of the ranks.
void refuse_foreign_launcher(Arguments words) {
    if (words.empty() || !Names{"aprun flux ibrun jsrun lrun"}.contains(base_name(words.front()))) return;
    throw usage_error("mpiprof cannot rewrite the lines of " + words.front(),
                      "start mpiprof inside it: " + words.front() + " ... mpiprof exec -o DIR ./a.out");
}

JobLine read_launched(std::string_view command, std::span<const OptionGroup> groups, Arguments arguments,
                      bool needs_program) {
    const Arguments own = arguments.first(count_leading_options(groups, arguments));
    const Arguments rest = arguments.subspan(own.size());
    Options options{groups, own};
    LineContext context{.groups = groups,
                        .before = {"mpiprof"},
                        .launcher_typed = !rest.empty() && is_launcher_name(rest.front()),
                        .needs_program = needs_program};
    if (!command.empty()) context.before.emplace_back(command);
    std::ranges::copy(own, std::back_inserter(context.before));
    const std::string launcher = context.launcher_typed ? rest.front() : default_launcher();
    const Dialect& dialect = needs_program && is_orterun(launcher) ? open_mpi_4() : ask_dialect(launcher);
    return {std::move(options),
            split_line(dialect, launcher, rest.subspan(context.launcher_typed ? 1 : 0), context)};
}

}  // namespace

Problem launcher_crash(const std::string& launcher, const ChildEnd& end) {
    return {.what = launcher + " itself died of a signal: " + strsignal(end.signal.value_or(0)),
            .remedy = "to see in which library and instruction: mpiprof doctor " + shell_quote(launcher)};
}

void check_unasked_launcher(const std::string& launcher) {
    if (is_orterun(launcher)) ask_dialect(launcher);
}

JobLine read_job_line(std::string_view command, std::span<const OptionGroup> groups, Arguments arguments) {
    const Arguments rest = arguments.subspan(count_leading_options(groups, arguments));
    refuse_foreign_launcher(rest);
    const bool launched = !rest.empty() && rest.front() != "--" &&
                          (rest.front().starts_with('-') || is_launcher_name(rest.front()));
    if (launched) return read_launched(command, groups, arguments, true);
    refuse_launcher_as_program(command, groups, arguments);
    return read_program_line(groups, arguments);
}

JobLine read_launcher_line(std::string_view command, std::span<const OptionGroup> groups,
                           Arguments arguments) {
    refuse_foreign_launcher(arguments.subspan(count_leading_options(groups, arguments)));
    return read_launched(command, groups, arguments, false);
}

JobLine read_program_line(std::span<const OptionGroup> groups, Arguments arguments, const char* if_missing) {
    std::size_t count = count_leading_options(groups, arguments);
    // Taking in the next word makes an unknown option, or the `--`, the parser's business.
    if (count < arguments.size() && arguments[count].starts_with('-')) ++count;
    Options options{groups, arguments.first(count)};
    const Arguments command = arguments.subspan(count);
    if (command.empty()) {
        throw usage_error(if_missing, "put it after the options; --help has examples");
    }
    return {std::move(options), {.sections = {{.command = {command.begin(), command.end()}}}}};
}

}  // namespace mpiprof
