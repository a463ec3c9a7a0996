#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "wrappers/loader/library_file.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/descriptor.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// Gives a child no input, drops its errors, and sends its output to a descriptor.
class OutputOnly {
public:
    explicit OutputOnly(int output) {
        posix_spawn_file_actions_init(&actions_);
        posix_spawn_file_actions_adddup2(&actions_, output, STDOUT_FILENO);
        posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_addopen(&actions_, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    }
    OutputOnly(const OutputOnly&) = delete;
    OutputOnly& operator=(const OutputOnly&) = delete;
    ~OutputOnly() { posix_spawn_file_actions_destroy(&actions_); }

    const posix_spawn_file_actions_t* get() const { return &actions_; }

private:
    posix_spawn_file_actions_t actions_{};
};

std::string output_of_loader(const std::string& loader, const std::string& program,
                             const Environment& environment) {
    const OwnedDescriptor output{memfd_create("trace", MFD_CLOEXEC)};
    const OutputOnly streams{output.get()};
    const std::array words{loader, program};
    pid_t child = 0;
    if (output.get() < 0 ||
        posix_spawn(&child, loader.c_str(), streams.get(), nullptr, exec_array(words).data(),
                    exec_array(environment.entries()).data()) != 0)
        return "";
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
    return file_text("/proc/self/fd/" + std::to_string(output.get()));
}

}  // namespace

std::vector<Dependency> list_dependencies(const std::filesystem::path& program, Environment environment) {
    const std::string loader = inspect_program(program).interpreter;
    // Another loader might not know the variable, and run the program.
    if (!base_name(loader).starts_with("ld-linux")) return {};
    environment.set("LD_TRACE_LOADED_OBJECTS", "1");
    environment.unset("LD_AUDIT");

    std::vector<Dependency> dependencies;
    const std::string trace = output_of_loader(loader, real_path(program), environment);
    for (const std::string_view line : split(trace, '\n')) {
        // "\tlibm.so.6 => /lib/libm.so.6 (0x7f...)", or "\tlibm.so.6 => not found"
        constexpr std::string_view arrow = " => ";
        const std::size_t middle = line.find(arrow);
        if (!line.starts_with('\t') || middle == std::string_view::npos) continue;
        const std::string_view found = line.substr(middle + arrow.size());
        const std::size_t address = found.rfind(" (0x");
        dependencies.push_back(
            {std::string{line.substr(1, middle - 1)},
             std::string{address == std::string_view::npos ? "" : found.substr(0, address)}});
    }
    return dependencies;
}

}  // namespace mpiprof
