// The lines of measured.txt that say how the wall time of a rank's main thread passed, and which files it
// used. Caches store these structs as a tally, so they may grow only at their ends.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

/// Why a thread is not ready to run. The first five are I/O.
enum class WaitReason : std::uint8_t {
    reading,
    writing,
    syncing,   ///< fsync, or a write that waits for the disk in the same way
    metadata,  ///< open, close, stat and other work on names
    paging,    ///< for a page of a mapped file, or of swap
    sleep,
    lock,  ///< a mutex, another thread, or a lock on a file
    child,
    channel,  ///< a pipe, a socket or a terminal
    stopped,
    other,
};
inline constexpr std::size_t wait_reason_count = static_cast<std::size_t>(WaitReason::other) + 1;

constexpr bool is_file_wait(WaitReason reason) {
    return reason <= WaitReason::paging;
}

/// In nanoseconds; no moment is in two parts. All but the first two lie outside MPI calls.
struct WatchedTime {
    std::int64_t mpi = 0;
    std::int64_t startup = 0;
    std::int64_t on_core = 0;
    std::int64_t core_wait = 0;
    std::int64_t file_on_core = 0;    ///< in the kernel, while the process read or wrote files
    std::int64_t file_core_wait = 0;  ///< the part of the waiting for a core that interrupted this
    std::int64_t file_wait = 0;
    std::int64_t blocked = 0;
    std::int64_t unmeasured = 0;

    std::int64_t total() const;
    WatchedTime& operator+=(const WatchedTime& more);

    /// Takes the same share out of each part, and returns it.
    WatchedTime take_share(std::int64_t part, std::int64_t whole);
};

/// `amount * part / whole`, rounded down and without overflow. `whole` is not 0.
inline std::int64_t portion_of(std::int64_t amount, std::int64_t part, std::int64_t whole) {
    __extension__ using Wide = __int128;
    return static_cast<std::int64_t>(Wide{amount} * part / whole);
}

/// Of files alone. The calls are the kernel's reads and writes.
struct FileTraffic {
    std::int64_t read_bytes = 0;
    std::int64_t written_bytes = 0;
    std::int64_t reads = 0;
    std::int64_t writes = 0;
};

struct FileTime {
    std::string path;
    std::int64_t ns = 0;
};

struct WatchRecord {
    WatchedTime time;
    std::array<std::int64_t, wait_reason_count> waits{};  ///< `file_wait` and `blocked` by their reason
    std::int64_t cpu_ns = 0;                              ///< of the main thread, in MPI too
    std::vector<std::uint32_t> threads;  ///< that were the main one, as the host and as they see themselves
    bool is_mpi_timed = false;
    bool was_forbidden = false;  ///< the kernel did not show why and where the thread was blocked
    std::optional<FileTraffic> traffic;
    std::vector<FileTime> files;         ///< those that took longest, and the longest first
    std::int64_t mpi_file_wait_ns = 0;   ///< asleep for a file in MPI-IO, as far as the looks tell
    std::int64_t beside_threads_ns = 0;  ///< blocked, but by no lock, while other threads ran

    std::int64_t waited(WaitReason reason) const { return waits[static_cast<std::size_t>(reason)]; }
};

void add_watch_lines(Record& measured, const WatchRecord& watch);

bool has_watch_lines(const Record& measured);

/// Nothing where they are damaged.
std::optional<WatchRecord> parse_watch_lines(const Record& measured);

}  // namespace mpiprof
