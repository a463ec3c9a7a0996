#include "wrappers/inject/runtime/freestanding/process_start.hpp"

#include <algorithm>
#include <initializer_list>

#include "wrappers/inject/runtime/freestanding/plain_text.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"

namespace mpiprof {
namespace {

bool sets_variable(std::string_view entry, std::string_view name) {
    return entry.starts_with(name) && entry.size() > name.size() && entry[name.size()] == '=';
}

/// A copy of the environment in which the pieces are the entry of `name`. Null without memory.
char** environment_with(char** environment, std::string_view name,
                        std::initializer_list<std::string_view> pieces) {
    std::size_t slots = 2;
    std::size_t length = 1;
    for (char** entry = environment; *entry != nullptr; ++entry) ++slots;
    for (const std::string_view piece : pieces) length += piece.size();
    auto** const copy = map_pages<char*>(slots * sizeof(char*) + length);
    if (copy == nullptr) return nullptr;
    char** slot = copy;
    for (char** entry = environment; *entry != nullptr; ++entry) {
        if (!sets_variable(*entry, name)) *slot++ = *entry;
    }
    char* text = *slot = reinterpret_cast<char*>(copy + slots);
    for (const std::string_view piece : pieces) text = std::copy(piece.begin(), piece.end(), text);
    return copy;
}

}  // namespace

std::string_view ProcessStart::variable(std::string_view name) const {
    for (char** entry = environment; *entry != nullptr; ++entry) {
        if (sets_variable(*entry, name)) return *entry + name.size() + 1;
    }
    return "";
}

bool ProcessStart::is_profilers_own() const {
    return lists("valgrind valgrind.bin", " ", file_name_of(executed));
}

void ProcessStart::restart_with(std::string_view name, std::string_view element) const {
    if (through_loader) return;
    const std::string_view old = variable(name);
    restart(arguments,
            environment_with(environment, name, {name, "=", old, old.empty() ? "" : ":", element}));
}

void ProcessStart::restart(char** new_arguments, char** new_environment) const {
    // Under valgrind only readlink tells the program's file; the link itself leads to the tool.
    std::array<char, PATH_MAX> file{};
    if (new_arguments == nullptr || new_environment == nullptr ||
        system_call(SYS_readlinkat, AT_FDCWD, program(), file.data(), file.size() - 1) < 0)
        return;
    system_call(SYS_execve, is_same_file(executed, file.data()) ? executed : file.data(), new_arguments,
                new_environment);
}

bool starts_other_programs(std::string_view file_name) {
    constexpr std::string_view starters =
        "sh bash dash zsh ksh csh tcsh env time timeout nice nohup stdbuf setarch taskset numactl chrt "
        "hwloc-bind likwid-pin python perl ruby julia lua tclsh Rscript";
    // python3.11 is python.
    file_name.remove_suffix(file_name.size() - (file_name.find_last_not_of("0123456789.") + 1));
    return lists(starters, " ", file_name);
}

}  // namespace mpiprof
