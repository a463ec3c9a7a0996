// Beside the program, mpiprof-rank runs a list of collectors. The chosen tool is one. Others save the MPI
// times and the loads, serve pauses and containers, and enforce the size limit. To add one, derive from
// Collector and add a line to open_under in wrappers/rank/session.cpp.
//
// The calls of all collectors come one after the other, so a collector needs no lock. A shared file system is
// slow at metadata: open few files, list no folder while the program runs, and leave the writing to
// file_writer.hpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/rundir/counter_code.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/system/descriptor.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {

/// What a process of the program has sent with a RankCall.
struct Request {
    RankRequest kind{};
    pid_t sender = 0;  ///< as this host sees it
    OwnedDescriptor file;
    std::string bytes;

    std::vector<std::string> words(WordTag tag) const;

    /// The first word with this tag, or an empty one.
    std::string word(WordTag tag) const;

    /// The sender's pid as it sees that itself. Its files are named after this one.
    std::uint32_t own_pid() const;
};

struct Record;

struct ProgramEnd {
    int status = 0;                  ///< as wait gives it
    std::optional<int> stop_signal;  ///< the first request to end that came from outside
    std::chrono::steady_clock::time_point time;
    std::int64_t ended_ns = 0;  ///< the same moment, since the epoch
    std::int64_t wall_ns = 0;
    Usage usage;
    std::int64_t peak_rss_bytes = 0;  ///< of the program, or of the largest child that it waited for
    Deadline deadline;                ///< for finishing the profile
};

inline constexpr std::chrono::milliseconds longest_look_interval{250};

/// Its constructor sets the variables that the program needs for it.
class Collector {
public:
    virtual ~Collector() = default;

    /// The program's process is about to exec.
    virtual void start(pid_t /*program*/) {}

    /// A hundred times a second at first, and later at `longest_look_interval`, since each look interrupts
    /// the rank's core. After one that returns true, they come five times as often for a while, at random
    /// moments.
    virtual bool look() { return false; }

    /// Four times a second while the program runs.
    virtual void tick() {}

    /// Writes what is measured so far: on a timer, and when the job is about to be killed.
    /// An Error is dropped, since finish tries again.
    virtual void flush() {}

    /// Adds all that is measured so far to the rank's measured.txt, which the collectors write together:
    /// after each flush, and after finish. resolver/import/run/measured.hpp lists the readers.
    virtual void save(Record& /*measured*/) {}

    /// Every collector sees every request. One may give the process a file. The process waits until they
    /// have, except where it only tells of its loads.
    /// An Error becomes a warning.
    virtual OwnedDescriptor answer(const Request& /*request*/) { return {}; }

    /// The program has ended. Adds to the rank's last record. An Error becomes a warning.
    virtual void finish(const ProgramEnd& /*program*/, RankEnd& /*end*/) {}
};

/// Unless it is there already.
void add_warning(RankEnd& end, const Problem& warning);

/// Marks the rank's profile as partial, and says why.
void note_incomplete(RankEnd& end, const Problem& reason);

}  // namespace mpiprof
