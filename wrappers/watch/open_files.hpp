// Tells the bytes that a process moves to and from files from those of pipes and sockets. The kernel counts
// them all together, so this holds its counts against the process's descriptors and their positions.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>

#include "wrappers/collector/slices.hpp"
#include "wrappers/rundir/watch_record.hpp"
#include "wrappers/watch/kernel_files.hpp"

namespace mpiprof {

struct OpenFile {
    std::string name;      ///< a path, or the kernel's word for a pipe or a socket
    bool is_file = false;  ///< and neither of those, nor a device or a view of the kernel
    int flags = 0;         ///< those of open; only for a file
    std::int64_t position = 0;
    std::int64_t written_ns = 0;  ///< since the epoch
    std::int64_t size = 0;
};

bool is_named_pipe(const std::filesystem::path& file);

/// `process` is its folder in /proc. The file's server is never asked. Nothing for a closed descriptor.
std::optional<OpenFile> open_file_of(const std::filesystem::path& process, int descriptor);

/// What else happened between two looks at the counts.
struct TransferSetting {
    std::int64_t wall_ns = 0;
    std::int64_t mpi_ns = 0;
    bool is_starting = false;  ///< MPI was starting, which reads hundreds of small files
    bool waits_for_file = false;
    bool waits_for_channel = false;
    bool calls_mpi_io = false;
};

/// The calls between two looks, if they were for files.
struct FileCalls {
    std::int64_t count = 0;
    std::int64_t bytes = 0;
};

/// What the kernel has counted since the last list of descriptors.
struct CountedTransfers {
    Transfers all{};
    std::array<std::int64_t, 2> quiet_bytes{};  ///< those that moved outside MPI
    TransferSetting setting;
};

/// What two lists of descriptors show of the time between them.
struct DescriptorChanges {
    std::array<std::int64_t, 2> moved_bytes{};  ///< by direction
    bool may_hide_writes = false;               ///< a file was closed, or is written at given offsets
    bool has_other_source = false;              ///< a pipe from another process, or a device
};

/// Whether MPI has moved bytes with calls that the kernel counts, as Open MPI does over TCP.
bool shows_mpi_sockets(const CountedTransfers& counted, const DescriptorChanges& changes);

/// Positions and the disk's counts prove most bytes. Reads from the page cache may leave no trace, so they
/// count unless there is a sign of another source.
FileTraffic traffic_of_files(const CountedTransfers& counted, const DescriptorChanges& changes,
                             bool mpi_uses_sockets);

class OpenFiles {
public:
    OpenFiles(std::filesystem::path process, const Transfers& counts);

    /// Adds the files' part of what was counted since the last call to `sum`, at once or some calls later.
    FileCalls add_traffic(const Transfers& counts, const TransferSetting& setting, Moment now,
                          FileTraffic& sum);

    /// Adds what add_traffic has put off.
    void settle(FileTraffic& sum);
    bool has_put_off_much() const;

    /// Leaves out what was counted since the last call.
    void skip_to(const Transfers& counts);

    /// The file that was used most of late. It may be empty.
    const std::string& busiest() const { return busiest_; }

private:
    TransferCounts take_counts(const Transfers& counts, const TransferSetting& setting);
    void settle_if_due(Moment now, FileTraffic& sum);
    std::map<int, OpenFile> list() const;
    DescriptorChanges find_changes();
    bool has_other_source() const;

    std::filesystem::path process_;
    std::map<int, OpenFile> descriptors_;
    std::set<std::string> inherited_;
    std::string busiest_;

    Transfers counts_;
    CountedTransfers unsettled_;
    Moment unsettled_since_ = std::chrono::steady_clock::now();
    Moment last_list_;
    Moment::duration list_cost_{};
    bool uses_files_ = false;  ///< as of the last list
    bool mpi_uses_sockets_ = false;
};

}  // namespace mpiprof
