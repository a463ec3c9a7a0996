// What the kernel counts for a thread and its process. The files stay open, since a look must be cheap.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

/// A short file in /proc.
class KernelFile {
public:
    explicit KernelFile(const std::filesystem::path& path);

    /// As it is now. Empty where the thread has ended, or the kernel refuses. Valid until the next call.
    std::string_view text();

private:
    OwnedDescriptor file_;
    std::string buffer_;
};

struct SchedulerCounts {
    std::int64_t on_core_ns = 0;
    std::int64_t core_wait_ns = 0;
    std::int64_t turns = 0;  ///< how often it got a core
    bool is_exact = true;    ///< if not, the kernel counts only the time on a core, and that in ticks
};

struct ThreadStatus {
    char state = 0;  ///< as ps shows it
    std::int64_t user_ns = 0;
    std::int64_t kernel_ns = 0;
    std::int64_t page_faults = 0;
    std::uint32_t last_cpu = 0;
};

// The texts of a thread's files of these names.
SchedulerCounts parse_schedstat(std::string_view text);
std::optional<ThreadStatus> parse_stat(std::string_view text);

/// Reading or writing, by all threads of a process.
struct TransferCounts {
    std::int64_t bytes = 0;  ///< of any descriptor
    std::int64_t calls = 0;
    std::int64_t disk_bytes = 0;  ///< whole pages that came from a disk or a server, or will go there
};
enum Direction : std::size_t { inward, outward };
using Transfers = std::array<TransferCounts, 2>;

class ThreadFiles {
public:
    /// `process` is its folder in /proc.
    ThreadFiles(const std::filesystem::path& process, pid_t thread);

    // Each gives nothing once the thread is gone.
    std::optional<SchedulerCounts> scheduler_counts();
    std::optional<ThreadStatus> status();

    /// Nothing also for a process that the kernel hides, as after a change of user.
    std::optional<Transfers> transfers();

    /// How often the thread has left a core of its own accord.
    std::int64_t sleeps();

private:
    KernelFile schedstat_;
    KernelFile stat_;
    KernelFile status_;
    KernelFile io_;
};

}  // namespace mpiprof
