// Where a rank stands at one moment: what its threads do, and what their MPI calls wait for. mpiprof-rank
// writes this into measured.txt while the program runs, and keeps it there if the program is stopped.
//
// A reader asks for a new state by setting the time of run.txt. Ranks look at that time now and then, which
// takes no open and no port, and answer with a flush.
//
// Caches store these structs as tallies, so they may grow only at the end.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/call_paths_record.hpp"

namespace mpiprof {

/// What an unfinished operation needs of other ranks.
enum class Need : std::uint8_t {
    unknown,
    receiver,      ///< it is a send
    sender,        ///< it is a receive or a probe
    all_members,   ///< no rank can leave this collective before all have entered it
    root,          ///< the same for the root, which has the data
    some_members,  ///< it depends on MPI's algorithm, or on the counts
};

struct OpenOperation {
    static constexpr std::int32_t any = -1;  ///< as source or tag
    static constexpr std::int32_t no_peer = -2;
    static constexpr std::uint64_t world = 1;

    Need need{};
    std::int32_t peer = no_peer;  ///< a rank of MPI_COMM_WORLD; of a collective, its root
    std::int32_t tag = 0;
    std::int32_t members = 0;
    std::uint64_t communicator = 0;  ///< equal on all members; 0 where it is not known
    std::uint32_t channel = 0;       ///< messages between two ranks are counted in a few channels

    /// A collective's place among those of its communicator. A receive has no message unless the peer has
    /// sent so many in the channel. Both count from 1, and 0 is unknown.
    std::uint64_t number = 0;
};

enum class ThreadActivity : std::uint8_t {
    unknown,
    running,  ///< perhaps in MPI, whose calls are not timed
    computing,
    mpi,
    file,
    lock,
    sleep,
    child,
    input,
    stopped,
};

struct ThreadSnapshot {
    std::uint32_t tid = 0;
    ThreadActivity activity{};
    std::string file;  ///< that it reads or writes, where known

    std::string call;  ///< the MPI function; empty outside MPI
    std::int64_t call_ns = 0;
    bool is_polling = false;
    bool has_unknown_operations = false;
    std::vector<OpenOperation> operations;  ///< of a wait, also those that have completed inside it

    std::vector<CodePlace> stack;  ///< innermost first; in MPI, from the place of the call
    bool is_stack_whole = false;
};

struct CommunicatorState {
    std::uint64_t identity = 0;
    std::uint64_t collectives = 0;  ///< that the rank has entered
    std::string made_by;            ///< only for those of the threads' operations
    CodePlace made_at = 0;
};

struct SentMessages {
    std::int32_t peer = 0;
    std::uint32_t channel = 0;
    std::uint32_t count = 0;  ///< it wraps around
};

struct RankState {
    std::int64_t taken_ns = 0;    ///< since the epoch, by the rank's clock
    std::int64_t request_ns = 0;  ///< the time of run.txt that the rank had last seen
    std::int64_t running_ns = 0;  ///< since the program started
    std::int64_t quiet_ns = 0;    ///< since an MPI call last returned, without polls that found nothing
    std::int64_t idle_ns = 0;     ///< since that, or since any thread last computed or used a file
    std::vector<ThreadSnapshot>
        threads;  ///< the main thread first; then those in MPI calls, and one that works

    // The rest is known only where the arguments of MPI calls are read.
    std::uint32_t world_size = 0;  ///< else 0
    bool is_finalized = false;
    bool has_free_thread = false;         ///< a thread outside MPI could make a call while the others wait
    bool has_unseen_messages = false;     ///< such as buffered ones
    bool has_overflowed = false;          ///< the lists below are not whole, as for a rank that is not quiet
    std::vector<OpenOperation> requests;  ///< started, and not yet completed by a wait or a test
    std::vector<CommunicatorState> communicators;
    std::vector<SentMessages> sent;
};

void add_rank_state(Record& measured, const RankState& state);

/// Nothing where the record has no state. Throws an Error where its lines are damaged.
std::optional<RankState> parse_rank_state(const Record& measured);

/// Nothing where the rank has none, or it cannot be read.
std::optional<RankState> read_rank_state(const std::filesystem::path& run, RankNumber rank);

/// Asks the running ranks for new states. Returns the RankState::request_ns of their answers, or nothing
/// where this user may not change the run.
std::optional<std::int64_t> request_states(const std::filesystem::path& run);

/// Also true for a rank that never will, since it has ended or keeps no state.
bool has_answered(const std::filesystem::path& run, RankNumber rank, std::int64_t request_ns);

/// Of the last request. A network file system answers from its cache, unless `asks_server`.
std::optional<std::int64_t> last_request_ns(const std::filesystem::path& run, bool asks_server);

/// How often a rank looks for a request: the larger the job, the less often.
std::chrono::milliseconds request_interval(std::size_t ranks);

/// How long it is worth waiting for their answers.
std::chrono::milliseconds time_for_answers(std::size_t ranks);

}  // namespace mpiprof
