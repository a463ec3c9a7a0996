// One request from a process of the program to its mpiprof-rank. It needs no libc and leaves errno alone.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>

#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {

template <class... Arguments>
long uninterrupted_call(long number, Arguments... arguments) {
    long result = -EINTR;
    while (result == -EINTR) result = system_call(number, arguments...);
    return result;
}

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

/// Where mpiprof-rank is gone or out of reach, every step fails harmlessly.
class RankCall {
public:
    RankCall(std::string_view socket_name, RankRequest request, long file = -1) {
        const AbstractAddress rank{socket_name};
        ucred peer{};
        if (uninterrupted_call(SYS_connect, link_, &rank.address, rank.size) != 0 ||
            !has_own_user_as_peer(link_, peer)) {
            system_call(SYS_close, link_);
            link_ = -1;
        }
        ByteWithFile first;
        first.byte = static_cast<char>(request);
        first.file = file;
        first.send(link_);
    }
    RankCall(const RankCall&) = delete;
    RankCall& operator=(const RankCall&) = delete;
    ~RankCall() { system_call(SYS_close, link_); }

    RankCall& add(WordTag tag, std::string_view word) {
        send({reinterpret_cast<const char*>(&tag), 1});
        send(word);
        send(word_end);
        return *this;
    }

    /// Waits until mpiprof-rank has done what was asked. Returns the answer's descriptor, or -1.
    long finish() const {
        system_call(SYS_shutdown, link_, SHUT_WR);
        ByteWithFile answer;
        answer.receive(link_);
        return answer.file;
    }

private:
    void send(std::string_view bytes) const {
        while (!bytes.empty()) {
            const long sent = uninterrupted_call(SYS_sendto, link_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
            if (sent <= 0) return;
            bytes.remove_prefix(static_cast<std::size_t>(sent));
        }
    }

    long link_ = system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

}  // namespace mpiprof
