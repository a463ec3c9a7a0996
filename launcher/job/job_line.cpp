#include "launcher/job/job_line.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "launcher/process/child_process.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

BrokenLauncher missing_launcher(const std::string& name) {
    const Dialect* const named = dialect_of_name(name);
    const LauncherAdvice advice = named != nullptr ? named->advice : LauncherAdvice{};
    return {{.what = "cannot find the launcher " + name, .remedy = std::string{advice.if_missing}},
            exit_status::not_found,
            ""};
}

const Dialect& ask_dialect(const std::string& launcher) {
    if (!find_on_path(launcher)) throw missing_launcher(launcher);
    if (const Dialect* named = dialect_of_name(launcher)) return *named;
    const auto [end, lines] = output_of({launcher, "--version"});
    if (end.crashed())
        throw BrokenLauncher{launcher_crash(launcher, end), exit_status::cannot_start, launcher};
    if (end.exit_code == exit_status::not_found) {  // the loader's status for a missing library
        throw BrokenLauncher{
            {.what = launcher + " does not start",
             .cause = lines.empty() ? "" : lines.front(),
             .remedy = "load the environment of its MPI (module load ...), or install that MPI again"},
            exit_status::cannot_start,
            ""};
    }
    return dialect_of_version(join(lines, "\n"));
}

/// As a program, such a launcher would be profiled in place of the ranks.
void refuse_unsupported_launcher(Arguments words) {
    if (words.empty() || !is_unsupported_launcher(words.front())) return;
    throw usage_error("mpiprof cannot be put in front of " + words.front(),
                      "let it start mpiprof instead: " + words.front() + " ... mpiprof exec -o DIR ./a.out");
}

JobLine read_launched(std::string_view command, std::span<const OptionGroup> groups, Arguments arguments,
                      bool needs_program) {
    const auto [own, rest] = split_leading_options(groups, arguments);
    Options options{groups, own};
    LineContext context{.groups = groups,
                        .before = {"mpiprof"},
                        .launcher_typed = !rest.empty() && is_launcher_name(rest.front()),
                        .needs_program = needs_program};
    if (!command.empty()) context.before.emplace_back(command);
    std::ranges::copy(own, std::back_inserter(context.before));
    const std::string launcher = context.launcher_typed ? rest.front() : default_launcher();
    const Dialect* const known = needs_program ? dialect_of_link_target(launcher) : nullptr;
    const Dialect& dialect = known != nullptr ? *known : ask_dialect(launcher);
    return {std::move(options),
            split_line(dialect, launcher, rest.subspan(context.launcher_typed ? 1 : 0), context)};
}

bool is_line_prefix(std::string_view word) {
    return Names{"chrt env nice nohup numactl stdbuf taskset time timeout"}.contains(base_name(word));
}

std::string spaced_line(Arguments words) {
    return words.empty() ? "" : shell_line(words) + ' ';
}

/// Of the section, or else of the first, which holds the options for the whole line.
std::string section_setting(const LaunchLine& line, const LineSection& section, Names Dialect::*names) {
    if (!line.has_launcher()) return "";
    const LauncherOption* option = section.find(line.dialect->*names);
    if (option == nullptr) option = line.sections.front().find(line.dialect->*names);
    return option != nullptr ? option->values.front() : "";
}

fs::path in_working_directory(const LaunchLine& line, const LineSection& section) {
    return fs::path{section_setting(line, section, &Dialect::directories)} / section.command.front();
}

}  // namespace

Problem launcher_crash(const std::string& launcher, const ChildEnd& end) {
    return {.what = launcher + " itself crashed: " + strsignal(end.signal.value_or(0)),
            .remedy = "to find the library and instruction where it crashed: mpiprof doctor " +
                      shell_quote(launcher)};
}

void check_unasked_launcher(const std::string& launcher) {
    if (dialect_of_link_target(launcher) != nullptr) ask_dialect(launcher);
}

JobLine read_job_line(std::string_view command, std::span<const OptionGroup> groups, Arguments arguments) {
    const Arguments rest = split_leading_options(groups, arguments).rest;
    refuse_unsupported_launcher(rest);
    const bool launched = !rest.empty() && rest.front() != "--" &&
                          (rest.front().starts_with('-') || is_launcher_name(rest.front()));
    if (launched) return read_launched(command, groups, arguments, true);
    refuse_launcher_as_program(command, groups, arguments);
    return read_program_line(groups, arguments);
}

JobLine read_launcher_line(std::string_view command, std::span<const OptionGroup> groups,
                           Arguments arguments) {
    refuse_unsupported_launcher(split_leading_options(groups, arguments).rest);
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

void refuse_launcher_as_program(std::string_view command, std::span<const OptionGroup> groups,
                                Arguments arguments) {
    const auto [own, rest] = split_leading_options(groups, arguments);
    if (rest.empty() || !(is_line_prefix(rest.front()) || is_launcher_name(rest.front()))) return;
    const auto program = std::ranges::find_if(
        rest, [](const std::string& word) { return !is_line_prefix(word) && find_on_path(word); });
    if (program == rest.end() || !is_launcher_name(*program)) return;
    const std::string mpiprof = command.empty() ? "mpiprof " : "mpiprof " + std::string{command} + ' ';
    throw usage_error("this command would profile " + *program + " itself, and not the ranks that it starts",
                      "write: " + spaced_line({rest.begin(), program}) + mpiprof + spaced_line(own) +
                          shell_line({program, rest.end()}));
}

void refuse_forgotten_exec(const RankIdentity& identity, Arguments command) {
    if (!identity.is_one_of_several) return;
    const std::string size = std::to_string(identity.size.value_or(0));
    const std::string launcher =
        std::string{dialect_of_rank_variable(identity.variable).advice.example} + ' ' + size;
    const std::string program = shell_line(command);
    throw Error{{.what = "mpiprof was started as one of " + size +
                         " ranks, so each of them would make a separate run",
                 .cause = identity.variable + " is set, and the command names no launcher",
                 .remedy = "put mpiprof first: mpiprof [OPTIONS] " + launcher + ' ' + program +
                           "\nor add exec: " + launcher + " mpiprof exec [OPTIONS] -o DIR " + program},
                exit_status::usage};
}

std::optional<fs::path> locate_program(const LaunchLine& line, LineSection& section) {
    std::string& name = section.command.front();
    if (name.empty()) return std::nullopt;
    const fs::path nearby = fs::absolute(in_working_directory(line, section));
    if (name.find('/') != std::string::npos) {
        return is_executable_file(nearby) ? std::optional{nearby} : std::nullopt;
    }
    const std::string folders = section_setting(line, section, &Dialect::search_paths);
    if (const auto file = folders.empty() ? std::nullopt : find_in_folders(name, folders)) {
        name = fs::absolute(*file);
        return name;
    }
    if (const auto file = find_on_path(name)) return fs::absolute(*file);
    if (!line.has_launcher() || !is_executable_file(nearby)) return std::nullopt;
    name.insert(0, "./");
    return nearby;
}

Error missing_program(const LaunchLine& line, const LineSection& section) {
    const std::string& name = section.command.front();
    const fs::path file = in_working_directory(line, section);
    const bool is_bare = name.find('/') == std::string::npos;
    std::error_code ignored;
    if (name.find('=') < name.find('/') && !fs::exists(file, ignored)) {
        return Error{
            {.what = "cannot find the program " + shell_quote(name),
             .remedy = "to set a variable, add this to the options of mpiprof: --env " + shell_quote(name)},
            exit_status::not_found};
    }
    if (name.empty() || !fs::exists(file, ignored)) {
        return Error{{.what = "cannot find the program " + shell_quote(name) + (is_bare ? " on PATH" : ""),
                      .remedy = "check its name and path; `mpiprof --help` lists mpiprof's own commands"},
                     exit_status::not_found};
    }
    if (is_executable_file(file)) {
        return Error{{.what = "cannot find the program " + name + " on PATH", .remedy = "write ./" + name},
                     exit_status::not_found};
    }
    if (fs::is_directory(file, ignored)) {
        return Error{{.what = name + " is a folder, not a program",
                      .remedy = "to read a run: mpiprof report " + shell_quote(name)},
                     exit_status::not_executable};
    }
    return Error{{.what = name + " is not executable", .remedy = "chmod +x " + shell_quote(file.string())},
                 exit_status::not_executable};
}

}  // namespace mpiprof
