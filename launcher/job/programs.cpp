#include "launcher/job/programs.hpp"

#include "wrappers/message/words.hpp"
#include "wrappers/system/search_path.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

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
             .remedy = "to set a variable, put this among mpiprof's options: --env " + shell_quote(name)},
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
