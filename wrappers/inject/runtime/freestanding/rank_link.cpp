#include "wrappers/inject/runtime/freestanding/rank_link.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <ctime>

namespace mpiprof {
namespace {

FixedText<64> path_in_proc(const KeeperAddress& keeper, const KeeperFile& file) {
    return FixedText<64>{}.add("/proc/").add_number(keeper.pid).add("/fd/").add_number(file.descriptor);
}

using SocketName = FixedText<sizeof(sockaddr_un::sun_path)>;

bool use_name(long call, long socket, const SocketName& name) {
    sockaddr_un address{.sun_family = AF_UNIX};
    std::ranges::copy(name.view(), address.sun_path);
    return uninterrupted_call(call, socket, &address, sizeof address.sun_family + name.view().size()) == 0;
}

/// Returns when the keeper has heard it.
void knock_at(const KeeperAddress& keeper) {
    const Door door{keeper.socket};
    door.set(Door::knock, true);
    const timespec pause{.tv_nsec = 5'000'000};
    for (Patience patience{Patience::usual_ns}; door.shows(Door::attended) && patience.lasts();)
        system_call(SYS_ppoll, 0, 0, &pause, 0, 0);
}

/// A cmsghdr and its data. That type itself ends in an array without a size, so nothing may follow it.
struct EnclosedFile {
    std::size_t length = CMSG_LEN(sizeof(int));
    int level = SOL_SOCKET;
    int type = SCM_RIGHTS;
    int file = -1;
    int padding = 0;
};

}  // namespace

bool RankLink::open(const ProcessStart& start) {
    std::string_view numbers = start.variable(keeper_variable);
    const auto next = [&numbers] { return value_of_digits(take_until(numbers, ":")); };
    keeper = {next(), {next(), next()}, {next(), next()}, next(), next()};
    return !folder.add(start.variable(rank_folder_variable)).view().empty();
}

bool RankLink::sees(const KeeperFile& file) const {
    struct stat status {};
    return file.identity != 0 &&
           system_call(SYS_newfstatat, AT_FDCWD, path_in_proc(keeper, file).c_str(), &status, 0) == 0 &&
           KeeperFile::identity_of(status) == file.identity;
}

/// A pipe that is open for reading too never raises SIGPIPE.
long RankLink::open_file(const KeeperFile& file) const {
    if (!sees(file)) return -1;
    return system_call(SYS_openat, AT_FDCWD, path_in_proc(keeper, file).c_str(),
                       O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

long RankLink::connect() const {
    if (keeper.socket == 0 || count_seccomp_filters() > keeper.filters) return -1;
    const long link = system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link < 0) return link;
    bool is_connected =
        use_abstract_name(SYS_connect, link, keeper) || use_name_in_folder(SYS_connect, link, folder.c_str());
    if (!is_connected) {
        knock_at(keeper);
        is_connected = use_name_in_folder(SYS_connect, link, folder.c_str());
    }
    if (ucred peer{}; is_connected && has_own_user_as_peer(link, peer)) return link;
    system_call(SYS_close, link);
    return -1;
}

bool Patience::lasts() {
    timespec now{};
    system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    const std::int64_t now_ns = now.tv_sec * 1'000'000'000 + now.tv_nsec;
    // Where the whole job was suspended, the keeper could not have answered meanwhile.
    if (last_ns_ != 0) left_ns_ -= std::min(now_ns - last_ns_, usual_ns / 10);
    last_ns_ = now_ns;
    return left_ns_ > 0;
}

std::uint64_t count_seccomp_filters() {
    if (system_call(SYS_prctl, PR_GET_SECCOMP) <= 0) return 0;
    std::uint64_t count = 1;
    FixedText<32> line;
    RawFile{"/proc/thread-self/status", O_RDONLY}.read_pieces([&](std::string_view piece) {
        for (const char& c : piece) {
            if (c != '\n') {
                line.add({&c, 1});
                continue;
            }
            if (std::string_view rest = line.view(); take_until(rest, "\t") == "Seccomp_filters:")
                count = value_of_digits(rest);
            line.clear();
        }
    });
    return count;
}

bool use_abstract_name(long call, long socket, const KeeperAddress& keeper) {
    return use_name(call, socket, SocketName{}.add({"\0mpiprof-", 9}).add_number(keeper.socket));
}

bool use_name_in_folder(long call, long socket, const char* rank_folder) {
    SocketName name;
    if (name.add(rank_folder).add("/").add(rank_socket_name).view().size() <
        sizeof(sockaddr_un::sun_path) - 1)
        return use_name(call, socket, name);
    const RawFile folder{rank_folder, O_PATH};  // its path is too long for a socket
    name.clear().add("/proc/thread-self/fd/").add_number(static_cast<std::uint64_t>(folder.descriptor()));
    return folder.is_open() && use_name(call, socket, name.add("/").add(rank_socket_name));
}

bool has_own_user_as_peer(long link, ucred& peer) {
    socklen_t size = sizeof peer;
    return system_call(SYS_getsockopt, link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == system_call(SYS_geteuid);
}

long send_message(long link, std::span<const std::byte> message, long file) {
    iovec data{const_cast<std::byte*>(message.data()), message.size()};
    EnclosedFile enclosed{.file = static_cast<int>(file)};
    const msghdr header{.msg_iov = &data,
                        .msg_iovlen = 1,
                        .msg_control = &enclosed,
                        .msg_controllen = file >= 0 ? sizeof enclosed : 0};
    return system_call(SYS_sendmsg, link, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

long receive_message(long link, std::span<std::byte> message, long& file) {
    iovec data{message.data(), message.size()};
    EnclosedFile enclosed;
    msghdr header{
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &enclosed, .msg_controllen = sizeof enclosed};
    const long size = system_call(SYS_recvmsg, link, &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    file = enclosed.file;
    return size;
}

int Door::ask(int command, short type, Sign sign) const {
    struct flock lock {
        .l_type = type, .l_whence = SEEK_SET, .l_start = first_byte_ + sign, .l_len = 1
    };
    return system_call(SYS_fcntl, device_.descriptor(), command, &lock) == 0 ? lock.l_type : F_UNLCK;
}

}  // namespace mpiprof
