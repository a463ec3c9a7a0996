// How a process of the program reaches the keeper of its rank. The link is open only during one request, so
// the program never meets a descriptor of ours.
//
// The usual way is to open the keeper's pipe as /proc/PID/fd/N. That works in any network namespace, takes no
// system call that a sandbox is likely to forbid, and has no name that could be left behind.
//
// The kernel closes that way to a process in another user or pid namespace, as in a container. Such a process
// connects to the keeper's socket in the abstract namespace, unless a seccomp filter might kill it for that.
// If it also has a network of its own, it knocks, and the keeper then listens in the rank's folder too.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <span>

#include "wrappers/inject/runtime/freestanding/plain_text.hpp"
#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/rundir/request_piece.hpp"

namespace mpiprof {

/// These are copies: programs clear their environment, or reuse its memory.
struct RankLink {
    PathText folder;
    KeeperAddress keeper;

    /// False outside a run.
    bool open(const ProcessStart& start);

    /// Whether this process sees that file of the keeper's in /proc.
    bool sees(const KeeperFile& file) const;

    /// These two return a descriptor, or a negative number.
    long open_file(const KeeperFile& file) const;
    long connect() const;
};

/// When a process stops waiting for the keeper. Signals do not extend the wait.
class Patience {
public:
    static constexpr std::int64_t usual_ns = 10'000'000'000;
    static constexpr std::int64_t endless_ns = INT64_MAX;

    explicit Patience(std::int64_t span_ns) : left_ns_{span_ns} {}

    /// Call it before each short wait. The time counts from the first call.
    bool lasts();

private:
    std::int64_t left_ns_;
    std::int64_t last_ns_ = 0;
};

// The rest is shared with the keeper's side.

/// 0 without a filter. Before Linux 5.9, several count as one.
std::uint64_t count_seccomp_filters();

/// In the rank's folder.
inline constexpr const char* rank_socket_name = "socket";

/// Each makes `call`, which is SYS_bind or SYS_connect, and returns whether it has succeeded.
bool use_abstract_name(long call, long socket, const KeeperAddress& keeper);
bool use_name_in_folder(long call, long socket, const char* rank_folder);

/// Also tells who is at the other end. A socket in the abstract namespace has no file mode, so any user of
/// the host can connect to it, or take its name once it is free.
bool has_own_user_as_peer(long link, ucred& peer);

/// One message on a socket, and a descriptor with it where `file` is not negative. Neither waits. They return
/// the size, or minus the error number.
long send_message(long link, std::span<const std::byte> message, long file);
long receive_message(long link, std::span<std::byte> message, long& file);

/// A knock is a read lock on one byte of a device. Every namespace has that device, nobody locks it for
/// writing, and the kernel drops the lock with its holder.
class Door {
public:
    enum Sign {
        attended,  ///< the keeper will heed a knock, and has not done so yet
        knock,
    };

    explicit Door(std::uint64_t socket_number) : first_byte_{static_cast<off_t>(socket_number * 2)} {}

    void set(Sign sign, bool is_set) const { ask(F_OFD_SETLK, is_set ? F_RDLCK : F_UNLCK, sign); }

    /// Whether another process has set it.
    bool shows(Sign sign) const { return ask(F_OFD_GETLK, F_WRLCK, sign) == F_RDLCK; }

private:
    int ask(int command, short type, Sign sign) const;

    RawFile device_{"/dev/urandom", O_RDONLY};
    off_t first_byte_;
};

}  // namespace mpiprof
