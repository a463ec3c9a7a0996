#include "wrappers/loader/dependencies.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "wrappers/loader/library_file.hpp"
#include "wrappers/message/words.hpp"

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

std::string output_of_loader(std::string loader, std::string program, const Environment& environment) {
    const std::unique_ptr<FILE, int (*)(FILE*)> output{fdopen(memfd_create("trace", MFD_CLOEXEC), "r"),
                                                       std::fclose};
    if (!output) return "";
    std::vector<std::string> entries = environment.entries();
    std::vector<char*> variables;
    for (std::string& entry : entries) variables.push_back(entry.data());
    variables.push_back(nullptr);
    const std::array<char*, 3> words{loader.data(), program.data(), nullptr};

    pid_t child = 0;
    const OutputOnly streams{fileno(output.get())};
    if (posix_spawn(&child, loader.c_str(), streams.get(), nullptr, words.data(), variables.data()) != 0)
        return "";
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;

    std::string text;
    std::rewind(output.get());
    for (int c = std::fgetc(output.get()); c != EOF; c = std::fgetc(output.get()))
        text += static_cast<char>(c);
    return text;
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
