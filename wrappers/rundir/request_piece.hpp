// How a request travels from a process of the program to the keeper, and its answer back.
// wrappers/inject/runtime/freestanding/rank_link.hpp explains the two ways.
#pragma once

#include <sys/stat.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>

#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {

/// One of the keeper's open files. The identity tells it from whatever else may have that number later.
struct KeeperFile {
    std::uint64_t descriptor = 0;
    std::uint64_t identity = 0;  ///< 0 for no file

    static std::uint64_t identity_of(const struct stat& status) {
        return status.st_ino ^ status.st_dev << 32;
    }
};

/// `keeper_variable` holds these numbers in this order, with colons between them.
struct KeeperAddress {
    std::uint64_t pid = 0;
    KeeperFile pipe;
    KeeperFile board;
    std::uint64_t socket = 0;   ///< a random number that names it; 0 where the keeper may make none
    std::uint64_t filters = 0;  ///< the seccomp filters under which the keeper has made that socket
};

/// A request is sent as pieces of one size. The kernel writes such a piece into a pipe whole or not at all,
/// so all processes share one pipe, and none that is interrupted or killed holds up another.
struct RequestPiece {
    std::uint64_t call = 0;    ///< tells the sender's unfinished requests apart
    std::int32_t sender = 0;   ///< as the keeper sees it; on a socket the kernel tells that
    std::uint32_t ticket = 0;  ///< in the last piece, where an answer is wanted
    std::uint32_t size = 0;
    RankRequest kind{};
    bool is_first = true;
    bool is_last = false;
    std::array<char, 489> bytes{};
};
static_assert(sizeof(RequestPiece) == _POSIX_PIPE_BUF);

struct BoardAnswer {
    std::atomic<std::uint32_t> ticket;  ///< a futex; it is written last
    std::atomic<std::uint32_t> taken;   ///< the same ticket, once the keeper may close the file
    bool is_done;
    KeeperFile file;
};

/// Shared memory for the answers to the requests that came through the pipe.
struct AnswerBoard {
    static constexpr const char* variable = keeper_variable;

    std::atomic<std::uint32_t> last_ticket;
    std::array<BoardAnswer, 1024> answers;

    BoardAnswer& answer_to(std::uint32_t ticket) { return answers[ticket % answers.size()]; }
};

}  // namespace mpiprof
