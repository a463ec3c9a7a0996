#include "launcher/job/loader_options.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "wrappers/loader/library_file.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {
namespace {

std::optional<std::string> home_of(const std::string& user, const Environment& shell) {
    if (user.empty() && shell.get("HOME")) return shell.get("HOME");
    const passwd* account = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
    return account != nullptr ? std::optional<std::string>{account->pw_dir} : std::nullopt;
}

/// `path` in a form that means the same on every host: absolute, with ~ expanded, and without a final slash.
std::string expand_path(const std::string& path, const Environment& shell) {
    std::string expanded = path;
    if (path.starts_with('~')) {
        const std::size_t end = std::min(path.find('/'), path.size());
        if (const auto home = home_of(path.substr(1, end - 1), shell)) expanded = *home + path.substr(end);
    }
    // ".." is resolved by the file system: behind a link it is not the folder that the text suggests.
    std::filesystem::path absolute;
    for (const std::filesystem::path& part : std::filesystem::current_path() / expanded) {
        std::error_code error;
        if (part == "..") {
            const std::filesystem::path parent = std::filesystem::canonical(absolute / part, error);
            absolute = error ? absolute / part : parent;
        } else if (!part.empty() && part != ".") {
            absolute /= part;
        }
    }
    return absolute;
}

/// The plan travels as one argument, a third longer than its record, and Linux allows 128 KiB.
constexpr std::size_t largest_forced_record = 80'000;

Error cannot_force(std::string what, std::string remedy) {
    return Error{{.what = std::move(what), .remedy = std::move(remedy)}, exit_status::cannot_start};
}

bool is_dynamic_loader(const std::string& soname) {
    return soname.starts_with("ld-linux");
}

ForcedLibrary as_forced(const std::filesystem::path& path, const LibraryFile& file, bool from_folder) {
    return {file.soname.empty() ? path.filename().string() : file.soname, path, file.build_mark, from_folder};
}

ForcedLibrary forced_file(const std::string& path) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) {
        throw cannot_force("the forced library " + path + " is a folder",
                           "use --lib-dir " + shell_quote(path));
    }
    const LibraryFile file = inspect_library(path);
    if (file.defect.starts_with("cannot be read")) {
        throw cannot_force(
            "the forced library " + path + ' ' + file.defect,
            "check the permissions of the file and its folders: namei -l " + shell_quote(path));
    }
    if (!file.defect.empty()) {
        const bool has_debug_only = file.defect.find("debug file") != std::string::npos;
        throw cannot_force("the forced library " + path + ' ' + file.defect,
                           has_debug_only
                               ? "give its folder to --debug-dir instead"
                               : "give --lib the shared library itself, as in --lib ~/lib64/libfftw3.so.3");
    }
    if (is_dynamic_loader(file.soname)) {
        throw cannot_force(path + " is a dynamic loader, which cannot be forced",
                           "put it in front of the program instead: " + shell_quote(path) + " PROGRAM");
    }
    return as_forced(path, file, false);
}

std::vector<std::filesystem::path> list_library_names(const std::string& folder) {
    std::error_code error;
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator{folder, error}) {
        const std::string name = entry.path().filename();
        if (name.ends_with(".so") || name.find(".so.") != std::string::npos) files.push_back(entry.path());
    }
    if (error == std::errc::not_a_directory) {
        throw cannot_force("the forced folder " + folder + " is a file", "use --lib " + shell_quote(folder));
    }
    if (error) {
        throw cannot_force("cannot read the forced folder " + folder + ": " + error.message(),
                           "give --lib-dir the folder that contains the shared libraries");
    }
    std::ranges::sort(files);
    return files;
}

std::vector<ForcedLibrary> forced_folder(const std::string& folder) {
    std::vector<ForcedLibrary> libraries;
    std::string refused;
    for (const std::filesystem::path& path : list_library_names(folder)) {
        const LibraryFile file = inspect_library(path);
        if (!file.defect.empty()) {
            refused = path.string() + ' ' + file.defect;
            // Linker scripts, debug files and dangling links are normal in a library folder.
            if (file.is_damaged_or_foreign)
                throw cannot_force("the forced library " + refused,
                                   "remove it from the folder, or name the others with --lib");
        } else if (!is_dynamic_loader(file.soname)) {
            libraries.push_back(as_forced(path, file, true));
        }
    }
    if (libraries.empty()) {
        throw Error{
            {.what = "the forced folder " + folder + " contains no shared library",
             .cause = refused,
             .remedy = "give --lib-dir the folder with the .so files, which is often lib, lib64 or .libs"},
            exit_status::cannot_start};
    }
    // Of several files with one soname, the loader would take the one that is called so.
    std::stable_partition(libraries.begin(), libraries.end(), [](const ForcedLibrary& library) {
        return base_name(library.path) == library.soname;
    });
    return libraries;
}

void refuse_oversized(const std::vector<ForcedLibrary>& libraries) {
    Record record;
    add_loader_plan(record, {.forced = libraries});
    if (format_record(record).size() <= largest_forced_record) return;
    throw cannot_force(
        std::to_string(libraries.size()) + " forced libraries do not fit on the launcher's command line",
        "give the important ones with --lib, and put the folder in LD_LIBRARY_PATH");
}

/// A file wins over a folder, and an earlier folder over a later one.
std::vector<ForcedLibrary> find_forced_libraries(const std::vector<std::string>& files,
                                                 const std::vector<std::string>& folders) {
    std::vector<ForcedLibrary> forced;
    const auto with_soname = [&forced](const std::string& soname) {
        return std::ranges::find(forced, soname, &ForcedLibrary::soname);
    };
    for (const std::string& path : files) {
        const ForcedLibrary library = forced_file(path);
        const auto earlier = with_soname(library.soname);
        if (earlier == forced.end()) {
            forced.push_back(library);
        } else if (real_path(earlier->path) != real_path(path)) {
            throw usage_error(earlier->path + " and " + path + " have the same soname, " + library.soname,
                              "give --lib only one of them");
        }
    }
    for (const std::string& folder : folders) {
        for (const ForcedLibrary& library : forced_folder(folder)) {
            if (with_soname(library.soname) == forced.end()) forced.push_back(library);
        }
    }
    refuse_oversized(forced);
    return forced;
}

std::vector<std::string> expanded_values(const Options& options, const std::string& name,
                                         const Environment& shell) {
    std::vector<std::string> paths = options.values(name);
    for (std::string& path : paths) {
        if (path.empty()) throw usage_error("--" + name + " has an empty value", "give it a path");
        path = expand_path(path, shell);
    }
    return paths;
}

std::string env_setting(const std::string& given, const Environment& shell) {
    if (given.empty() || given.starts_with('=')) {
        throw usage_error("--env needs a variable's name",
                          "give --env NAME=VALUE, or --env NAME for this shell's value");
    }
    if (given.find('=') != std::string::npos) return given;
    const std::optional<std::string> value = shell.get(given);
    if (!value) {
        throw usage_error("--env " + given + ": this shell exports no such variable",
                          "export it first, or give the value: --env " + shell_quote(given + "=VALUE"));
    }
    return given + '=' + *value;
}

/// A stray colon means the working directory. That is common, and worth a note only where it has an effect.
bool working_directory_has_libraries() {
    std::error_code ignored;
    const std::filesystem::directory_iterator entries{".", ignored};
    return std::any_of(begin(entries), end(entries), [](const std::filesystem::directory_entry& entry) {
        const std::string name = entry.path().filename();
        return name.starts_with("lib") && name.find(".so") != std::string::npos;
    });
}

/// The loader expands $ORIGIN by itself, and searches for a preload that has no slash.
bool needs_expanding(const std::string& name, const std::string& entry) {
    if (entry.starts_with('/') || entry.starts_with('$')) return false;
    return name != "LD_PRELOAD" || entry.find('/') != std::string::npos;
}

Problem expansion_note(const std::string& name, const std::string& entry, const std::string& expanded) {
    return {.what = (entry.empty() ? "the empty entry" : entry) + " in " + name +
                    " is passed to the ranks as " + expanded,
            .cause = entry.starts_with('~')
                         ? "the loader itself never expands ~, so without mpiprof this entry does nothing"
                         : ""};
}

CarriedList carry(const std::string& name, const std::vector<LineVariable>& line_variables,
                  const Environment& shell, std::vector<Problem>& notes) {
    CarriedList list;
    for (const LineVariable& variable : line_variables) {
        if (variable.name == name && variable.value) list.line_values.push_back(*variable.value);
    }
    const std::string value = shell.get(name).value_or("");
    for (const std::string& entry : name == "LD_PRELOAD" ? split_preload(value) : split_library_path(value)) {
        std::string expanded = needs_expanding(name, entry) ? expand_path(entry, shell) : entry;
        // These lists have no quoting.
        if (expanded.find_first_of(name == "LD_PRELOAD" ? ": " : ":;") != std::string::npos) expanded = entry;
        if (std::ranges::count(list.entries, expanded) > 0) continue;
        if (expanded != entry && (!entry.empty() || working_directory_has_libraries())) {
            notes.push_back(expansion_note(name, entry, expanded));
        }
        list.entries.push_back(expanded);
    }
    return list;
}

}  // namespace

OptionGroup loader_options() {
    return {
        "Libraries and environment",
        {{"lib", "FILE",
          "make every rank load this file instead of any other library with the same soname; stop the job if a rank cannot",
          0, true},
         {"lib-dir", "DIR", "like --lib, for every shared library in this folder", 0, true},
         {"env", "NAME[=VALUE]",
          "set this variable on every rank, even if .bashrc sets it too; without VALUE, use its value in this shell",
          0, true},
         {"no-forward", "", "do not pass LD_LIBRARY_PATH and LD_PRELOAD from this shell to the ranks"},
         {"no-audit", "",
          "do not use LD_AUDIT to record and force libraries; mpiprof never uses it with glibc before 2.35"}}};
}

void hide_env_values(std::span<char*> arguments) {
    constexpr std::string_view joined = "--env=";
    std::string_view previous;
    for (char* const argument : arguments) {
        const std::string_view word = argument;
        const bool is_joined = word.starts_with(joined);
        const std::size_t equals = word.find('=', is_joined ? joined.size() : 0);
        if ((is_joined || previous == "--env") && equals != std::string_view::npos) {
            std::fill(argument + equals + 1, argument + word.size(), '*');
        }
        previous = word;
    }
}

LoaderChoice choose_loader_plan(const Options& options, const std::vector<LineVariable>& line_variables,
                                const Environment& shell) {
    LoaderChoice choice;
    LoaderPlan& plan = choice.plan;
    for (const std::string& given : options.values("env"))
        plan.variables.push_back(env_setting(given, shell));
    plan.forced = find_forced_libraries(expanded_values(options, "lib", shell),
                                        expanded_values(options, "lib-dir", shell));
    plan.forward = !options.has("no-forward");
    plan.audit = !options.has("no-audit");
    plan.library_path = carry("LD_LIBRARY_PATH", line_variables, shell, choice.notes);
    plan.preload = carry("LD_PRELOAD", line_variables, shell, choice.notes);
    if (!plan.forward) choice.notes.clear();
    return choice;
}

void record_expected_libraries(const std::filesystem::path& run,
                               const std::vector<std::filesystem::path>& programs, const LoaderPlan& plan) {
    Environment shell = Environment::current();
    forward_variables(plan, shell);
    std::vector<ExpectedLibraries> all;
    for (const std::filesystem::path& program : programs) {
        ExpectedLibraries expected{.program = real_path(program)};
        if (std::ranges::count(all, expected.program, &ExpectedLibraries::program) > 0) continue;
        for (const Dependency& dependency : list_dependencies(program, shell)) {
            expected.libraries.push_back(library_copy(dependency.name, dependency.path));
        }
        all.push_back(std::move(expected));
    }
    write_expected_libraries(run, all);
}

}  // namespace mpiprof
