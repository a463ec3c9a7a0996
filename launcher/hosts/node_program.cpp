#include "launcher/hosts/node_program.hpp"

#include "wrappers/message/problem.hpp"
#include "wrappers/system/search_path.hpp"

namespace mpiprof {

namespace fs = std::filesystem;

fs::path installed_program(std::string_view name) {
    fs::path program = fs::read_symlink("/proc/self/exe").replace_filename(name);
    if (is_executable_file(program)) return program;
    // Under `mpiprof exec`, Cray's PALS starts a copy of mpiprof alone. The ranks check the version.
    if (const auto on_path = find_on_path(std::string{name})) return fs::absolute(*on_path);
    throw Error{{.what = "this installation of mpiprof lacks " + program.string(),
                 .remedy = "install all of it, with: cmake --install build --prefix DIR\n"
                           "if the launcher has copied mpiprof there, put mpiprof's bin folder on PATH"}};
}

fs::path node_program(std::string_view name, const std::optional<std::string>& remote_prefix) {
    return remote_prefix ? fs::path{*remote_prefix} / "bin" / name : installed_program(name);
}

std::vector<std::string> node_program_words(std::string_view name,
                                            const std::optional<std::string>& remote_prefix) {
    const fs::path remote = node_program(name, remote_prefix);
    if (is_executable_file(remote)) return {remote};

    // This host may run ranks too, and has mpiprof in another place.
    return {"/bin/sh", "-c", R"(p=$0; test -x "$p" || p=$1; shift; exec "$p" "$@")", remote,
            installed_program(name)};
}

}  // namespace mpiprof
