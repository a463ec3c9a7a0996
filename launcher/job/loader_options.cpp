#include "launcher/job/loader_options.hpp"

#include <algorithm>

#include "launcher/job/expand_path.hpp"
#include "launcher/job/forced_libraries.hpp"
#include "wrappers/loader/dependencies.hpp"
#include "wrappers/loader/forwarding.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/loader_record.hpp"

namespace mpiprof {
namespace {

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

/// A stray colon means the working directory. That is common, and worth a word only where it has an effect.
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
    return {.what = (entry.empty() ? "the empty entry" : entry) + " in " + name + " reaches the ranks as " +
                    expanded,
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
    return {"Libraries and environment",
            {{"lib", "FILE",
              "load this library on every rank, wherever its soname is asked for, or stop the job", 0, true},
             {"lib-dir", "DIR", "the same for every library in this folder", 0, true},
             {"env", "NAME[=VALUE]", "set this variable on every rank, after the remote shell", 0, true},
             {"no-forward", "", "do not carry this shell's LD_LIBRARY_PATH and LD_PRELOAD to the ranks"},
             {"no-audit", "", "record and force libraries without LD_AUDIT, as with glibc before 2.35"}}};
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
