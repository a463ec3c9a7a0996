// One request from a process of the program to its mpiprof-rank. It needs no libc, leaves errno alone
// and works in a signal handler. Its socket is open only during the request, so the program never meets it.
#pragma once

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <utility>

#include "wrappers/inject/runtime/freestanding/plain_text.hpp"
#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {

/// One byte on a socket, and a descriptor with it where that is not negative.
class ByteWithFile {
public:
    char byte = 0;
    long file = -1;

    void send(long link) {
        control_ = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, static_cast<int>(file)};
        transfer(SYS_sendmsg, link, file >= 0 ? sizeof control_ : 0, MSG_NOSIGNAL);
    }

    void receive(long link) {
        const bool has_arrived = transfer(SYS_recvmsg, link, sizeof control_, MSG_CMSG_CLOEXEC);
        file = has_arrived && control_.header.type == SCM_RIGHTS ? control_.file : -1;
    }

private:
    bool transfer(long call, long link, std::size_t control_size, int flags) {
        iovec data{&byte, 1};
        msghdr message{
            .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control_, .msg_controllen = control_size};
        return uninterrupted_call(call, link, &message, flags) == 1;
    }

    /// A cmsghdr and its data. That type itself ends in an array without a size, so nothing may follow it.
    struct {
        struct {
            std::size_t length;
            int level;
            int type;
        } header;
        int file;
    } control_{};
};

struct AbstractAddress {
    explicit AbstractAddress(std::string_view name) {
        if (name.size() >= sizeof address.sun_path) return;
        std::copy(name.begin(), name.end(), &address.sun_path[1]);
        size = static_cast<socklen_t>(sizeof address.sun_family + 1 + name.size());
    }

    sockaddr_un address{.sun_family = AF_UNIX};
    socklen_t size = 0;
};

/// Also tells who is at the other end. A socket in the abstract namespace has no file mode, so any user of
/// the host can connect to it, or take its name once it is free.
inline bool has_own_user_as_peer(long link, ucred& peer) {
    socklen_t size = sizeof peer;
    return system_call(SYS_getsockopt, link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == system_call(SYS_geteuid);
}

inline bool has_seccomp_filter() {
    return system_call(SYS_prctl, PR_GET_SECCOMP) != 0;
}

/// How a process reaches its rank. These are copies: programs clear their environment, or reuse its memory.
struct RankLink {
    PathText folder;
    FixedText<108> socket_name;
    bool began_with_filter = false;

    /// False outside a run.
    bool open(const ProcessStart& start) {
        began_with_filter = has_seccomp_filter();
        socket_name.add(start.variable(rank_socket_variable));
        return !folder.add(start.variable(rank_folder_variable)).view().empty();
    }
};

/// Where mpiprof-rank is gone or out of reach, every step fails harmlessly.
class RankCall {
public:
    RankCall(const RankLink& rank, RankRequest request, long file = -1) {
        if (rank.socket_name.view().empty()) return;
        // A filter that the program has installed may kill it for making a socket. A pause is its own wish.
        const bool is_pause = request == RankRequest::pause || request == RankRequest::resume;
        if (!is_pause && !rank.began_with_filter && has_seccomp_filter()) return;
        link_ = system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        const AbstractAddress place{rank.socket_name.view()};
        ucred peer{};
        if (uninterrupted_call(SYS_connect, link_, &place.address, place.size) != 0 ||
            !has_own_user_as_peer(link_, peer)) {
            system_call(SYS_close, std::exchange(link_, -1));
            return;
        }
        ByteWithFile first;
        first.byte = static_cast<char>(request);
        first.file = file;
        first.send(link_);
        add(WordTag::pid, static_cast<std::uint64_t>(system_call(SYS_getpid)));
    }
    RankCall(const RankCall&) = delete;
    RankCall& operator=(const RankCall&) = delete;
    ~RankCall() {
        if (link_ >= 0) system_call(SYS_close, link_);
    }

    RankCall& add(WordTag tag, std::string_view word) {
        send({reinterpret_cast<const char*>(&tag), 1});
        send(word);
        send(word_end);
        return *this;
    }

    RankCall& add(WordTag tag, std::uint64_t number) {
        return add(tag, FixedText<24>{}.add_number(number).view());
    }

    /// Waits until mpiprof-rank has done what was asked. Returns the answer's descriptor, or -1.
    long finish() const { return await_answer(nullptr).file; }

    /// The same, for a request that the process can do without: it gives up after ten seconds.
    /// The answer's byte is 0 unless mpiprof-rank has done what was asked.
    ByteWithFile answer_in_time() const {
        timespec patience{.tv_sec = 10};
        return await_answer(&patience);
    }

    bool finish_in_time() const { return answer_in_time().byte != 0; }

private:
    void send(std::string_view bytes) const {
        while (link_ >= 0 && !bytes.empty()) {
            const long sent = uninterrupted_call(SYS_sendto, link_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
            if (sent <= 0) return;
            bytes.remove_prefix(static_cast<std::size_t>(sent));
        }
    }

    /// The kernel's ppoll writes back the time that is left, so signals do not extend the wait.
    ByteWithFile await_answer(timespec* patience) const {
        ByteWithFile answer;
        pollfd link{static_cast<int>(link_), POLLIN};
        if (link_ >= 0 && system_call(SYS_shutdown, link_, SHUT_WR) == 0 &&
            uninterrupted_call(SYS_ppoll, &link, 1, patience, 0, 0) == 1)
            answer.receive(link_);
        return answer;
    }

    long link_ = -1;
};

}  // namespace mpiprof
