// The operating system, with nothing but libc: finding programs as a shell does, starting them, and watching
// processes through /proc. descriptor.hpp has files and pipes.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

using Deadline = std::chrono::steady_clock::time_point;

/// Asks until the answer is yes, or the deadline has passed. Returns the last answer.
bool wait_until(Deadline deadline, const std::function<bool()>& done);

/// The null-terminated array that exec wants. It points into `words`.
std::vector<char*> exec_array(std::span<const std::string> words);

/// As much of a file as can be read; empty where that is nothing.
std::string file_text(const std::filesystem::path& file);

/// In a file of the kernel, the number on the line that starts with `key`.
std::optional<std::int64_t> number_after(std::string_view key, std::string_view text, int base = 10);

/// lib/mpiprof of the installation that this program belongs to.
std::filesystem::path own_library_folder();

bool is_stopped(pid_t process);

/// Of all its threads. Nothing for a process that is gone.
std::optional<std::int64_t> cpu_time_ns(pid_t process);

/// This process's living descendants outside its own process group, parents first.
std::vector<pid_t> descendants_in_other_groups();

/// A program that works for the rank, such as perf. It stays in this process's group, hears no
/// signal but SIGINT, gets that when this process dies, and is killed with this object.
class Assistant {
public:
    /// Its output goes to `log`. Of the descriptors that close on exec, it keeps `shared`.
    Assistant(std::span<const std::string> command, const std::filesystem::path& log,
              std::span<const int> shared = {});
    Assistant(const Assistant&) = delete;
    Assistant& operator=(const Assistant&) = delete;
    ~Assistant();

    bool is_running() const;
    void interrupt() const;

private:
    pid_t pid_;
};

bool is_executable_file(const std::filesystem::path& file);

/// The executable file that `name` means among `folders`, which are separated by colons.
std::optional<std::filesystem::path> find_in_folders(const std::string& name, std::string_view folders);

/// The same for PATH.
std::optional<std::filesystem::path> find_on_path(const std::string& name);

struct ProcessStatus {
    pid_t pid;
    std::string name;  ///< as ps shows it: at most 15 letters
    bool stopped;
    bool ended;
    pid_t parent;
    pid_t group;
    pid_t session;
};

/// Nothing where the process is gone, or hidden from this user.
std::optional<ProcessStatus> process_status(pid_t pid);

std::vector<ProcessStatus> all_processes();

}  // namespace mpiprof
