// wrappers/agent is mpiprof-agent, the program that mpiprof starts on a job's hosts before and after the job:
// to check libraries, to examine a host for `doctor`, and to copy files to the run directory. It is started
// by the job's own launcher, so it needs no ssh, port or shared file system. launcher/hosts starts it.
//
//     mpiprof-agent REQUEST
//
// A request is a record. Its line `task` names one of the tasks below, and its `rank_variables` are those of
// the plan. One process on each host replies with record lines: first `host NAME`, then the task's own
// messages or `problem`s, and last `done`.
//
// The reply travels on the launcher's standard error. Launchers forward output in blocks, and mix the blocks
// of different ranks without regard to lines. So a reply is cut into frames: lines of one size, which divides
// every block size. Standard error is a pipe under every launcher, so no block ends inside a frame. Each
// frame names its sender, and has a checksum over all that it has sent so far, which reveals a lost, moved or
// damaged frame.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

namespace agent_task {

/// Checks the forced libraries of the request's loader plan.
inline constexpr std::string_view check_libraries = "check-libraries";

/// Sends the ranks in the node-local directory of run `id`: all but those in `except`, or else `only` those.
/// Replies `folder PATH`, then for each rank: `file NAME` and `data BYTES`s for each file, and `rank NUMBER`.
inline constexpr std::string_view send_ranks = "send-ranks";

/// Asks the running ranks there for new states, and sends their records as `send_ranks` does.
inline constexpr std::string_view send_states = "send-states";

/// Removes `ranks` from the node-local directory of run `id`, and with its last rank that directory too.
inline constexpr std::string_view remove_ranks = "remove-ranks";

/// For each `object HOST PATH BUILD-ID` of this host: `file BUILD-ID`, `data BYTES`s, `object BUILD-ID`.
inline constexpr std::string_view send_objects = "send-objects";

/// Replies with a HostSurvey of the `tools` and `programs`, the loader plan, and whether `run` has this `id`.
/// Here every process replies, at least with `rank NUMBER VARIABLE CLASHING-VARIABLE...`.
inline constexpr std::string_view survey = "survey";

}  // namespace agent_task

inline constexpr std::size_t frame_size = 512;

using SenderId = std::uint64_t;

class FrameWriter {
public:
    explicit FrameWriter(SenderId sender) : sender_{sender}, checksum_{sender} {}

    /// The frames that carry this message.
    std::string frames(const RecordLine& message);

private:
    SenderId sender_;
    std::uint64_t checksum_;
};

class FrameReader {
public:
    struct Frame {
        SenderId sender = 0;
        std::vector<RecordLine> messages;  ///< those that this frame completes
    };

    /// Nothing for a line that is no frame. After a bad frame, the rest from its sender is dropped.
    std::optional<Frame> read(std::string_view line);

    bool saw_damage() const { return saw_damage_; }

private:
    struct Stream {
        std::uint64_t checksum = 0;
        std::string unfinished;
    };
    std::unordered_map<SenderId, Stream> streams_;
    bool saw_damage_ = false;
};

/// Writes this process's reply to standard error.
class Reply {
public:
    Reply();

    void send(std::string key, std::vector<std::string> fields = {});
    void send_problem(const Problem& problem);

    /// `file NAME`, then the contents. Throws an Error where they cannot be read.
    void send_file(const std::filesystem::path& file, std::string name);

private:
    FrameWriter writer_;
};

}  // namespace mpiprof
