#include "wrappers/collector/inbox.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <thread>
#include <tuple>

namespace mpiprof {
namespace {

KeeperFile describe_file(int descriptor) {
    struct stat status {};
    if (descriptor < 0 || fstat(descriptor, &status) != 0) return {};
    return {static_cast<std::uint64_t>(descriptor), KeeperFile::identity_of(status)};
}

std::string address_text(const KeeperAddress& keeper) {
    std::string text = std::to_string(keeper.pid);
    for (const std::uint64_t number : {keeper.pipe.descriptor, keeper.pipe.identity, keeper.board.descriptor,
                                       keeper.board.identity, keeper.socket, keeper.filters})
        text += ':' + std::to_string(number);
    return text;
}

int make_socket() {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/// The only way to learn whether a seccomp filter kills for a call is to let a child make it.
bool survives_a_socket() {
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        const int socket = make_socket();
        const KeeperAddress trial{.socket = static_cast<std::uint64_t>(getpid())};
        const bool listens = use_abstract_name(SYS_bind, socket, trial) && listen(socket, 1) == 0;
        _exit(listens ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

std::uint64_t random_socket_number() {
    std::random_device random;
    return std::uniform_int_distribution<std::uint64_t>{std::uint64_t{1} << 32,
                                                        std::uint64_t{1} << 61}(random);
}

bool is_gone(pid_t process) {
    return kill(process, 0) != 0 && errno == ESRCH;
}

}  // namespace

Inbox::Inbox(Environment& environment, std::filesystem::path rank_folder)
    : rank_folder_{std::move(rank_folder)} {
    fcntl(pipe_.writing.get(), F_SETFL, O_NONBLOCK);
    KeeperAddress own{.pid = static_cast<std::uint64_t>(getpid()),
                      .pipe = describe_file(pipe_.writing.get()),
                      .board = describe_file(board_.descriptor()),
                      .filters = count_seccomp_filters()};
    if (own.filters == 0 || survives_a_socket()) {
        own.socket = random_socket_number();
        listen_with([&own](int socket) { return use_abstract_name(SYS_bind, socket, own); });
        door_.emplace(own.socket).set(Door::attended, true);
    }
    environment.set(keeper_variable, address_text(own));
}

void Inbox::take_requests(int patience_ms, const Serve& serve) {
    std::vector<pollfd> links{{pipe_.reading.get(), POLLIN}};
    for (const OwnedDescriptor& listener : listeners_) links.push_back({listener.get(), POLLIN});
    for (const Caller& caller : callers_) links.push_back({caller.link.get(), POLLIN});
    if (poll(links.data(), links.size(), patience_ms) > 0) {
        for (const pollfd& listener : std::span{links}.subspan(1, listeners_.size())) {
            if (listener.revents != 0) accept_callers(listener.fd);
        }
        serve_arrived(serve);
    }
    end_loans();
    if (door_ && door_->shows(Door::knock)) heed_knock();
}

void Inbox::wake() const {
    const RequestPiece nothing{};
    std::ignore = write(pipe_.writing.get(), &nothing, sizeof nothing);  // a full pipe wakes it too
}

void Inbox::close(const Serve& serve) {
    if (pipe_.writing.get() < 0) return;
    pipe_.writing = {};
    door_.reset();
    if (std::error_code ignored; listens_in_folder_)
        std::filesystem::remove(rank_folder_ / rank_socket_name, ignored);
    for (const OwnedDescriptor& listener : listeners_) shutdown(listener.get(), SHUT_RD);
    for (bool has_more = true; std::exchange(has_more, false); serve_arrived(serve)) {
        for (const OwnedDescriptor& listener : listeners_) has_more |= accept_callers(listener.get());
    }
    callers_.clear();
    listeners_.clear();
    loans_.clear();
}

void Inbox::Arrival::add(const RequestPiece& piece) {
    if (piece.is_first) request.bytes.clear();
    request.kind = piece.kind;
    request.bytes.append(piece.bytes.data(), std::min<std::size_t>(piece.size, piece.bytes.size()));
    ticket = piece.ticket;
    is_whole = piece.is_last;
}

void Inbox::Caller::receive() {
    for (RequestPiece piece; !arrival.is_whole && !has_hung_up;) {
        long file = -1;
        const long size = receive_message(link.get(), std::as_writable_bytes(std::span{&piece, 1}), file);
        if (size == -EAGAIN) return;
        if (file >= 0) arrival.request.file = OwnedDescriptor{static_cast<int>(file)};
        has_hung_up = size != sizeof piece;
        if (!has_hung_up) arrival.add(piece);
    }
}

/// Without this listener, the processes that need it say that they were not measured.
void Inbox::listen_with(const std::function<bool(int socket)>& bind) {
    OwnedDescriptor listener{make_socket()};
    if (bind(listener.get()) && listen(listener.get(), SOMAXCONN) == 0)
        listeners_.push_back(std::move(listener));
}

void Inbox::heed_knock() {
    listen_with([this](int socket) {
        return listens_in_folder_ = use_name_in_folder(SYS_bind, socket, rank_folder_.c_str());
    });
    door_->set(Door::attended, false);
    door_.reset();
}

bool Inbox::accept_callers(int listener) {
    constexpr int most_at_once = 32;  // each takes a descriptor
    for (int count = 0; count < most_at_once; ++count) {
        OwnedDescriptor link{accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)};
        // Where descriptors have run out, the caller still waits, and poll would return at once.
        if (link.get() < 0 && errno == EMFILE) std::this_thread::sleep_for(std::chrono::milliseconds{10});
        if (link.get() < 0) return false;
        if (ucred peer{}; has_own_user_as_peer(link.get(), peer))
            callers_.push_back({std::move(link), {.request = {.sender = peer.pid}}});
    }
    return true;
}

/// In this order, no request is served before an earlier one of its process.
void Inbox::serve_arrived(const Serve& serve) {
    for (Caller& caller : callers_) caller.receive();
    serve_pipe(serve);
    serve_callers(serve);
}

void Inbox::serve_pipe(const Serve& serve) {
    int size = 0;
    ioctl(pipe_.reading.get(), FIONREAD, &size);
    std::vector<RequestPiece> pieces(static_cast<std::size_t>(size) / sizeof(RequestPiece));
    if (read(pipe_.reading.get(), pieces.data(), std::span{pieces}.size_bytes()) <= 0) return;
    for (const RequestPiece& piece : pieces) {
        if (piece.sender <= 0) continue;
        Arrival& arrival = in_pipe_[{piece.sender, piece.call}];
        arrival.add(piece);
        if (!arrival.is_whole) continue;
        arrival.request.sender = piece.sender;
        put_on_board(arrival, serve(arrival.request));
        in_pipe_.erase({piece.sender, piece.call});
    }
}

void Inbox::serve_callers(const Serve& serve) {
    for (const Caller& caller : callers_) {
        if (!caller.arrival.is_whole) continue;
        const Answer answer = serve(caller.arrival.request);
        if (caller.arrival.ticket != 0)
            send_message(caller.link.get(), std::as_bytes(std::span{&answer.is_done, 1}), answer.file.get());
    }
    callers_.remove_if([](const Caller& caller) { return caller.arrival.is_whole || caller.has_hung_up; });
}

void Inbox::put_on_board(const Arrival& arrival, Answer answer) {
    if (arrival.ticket == 0) return;
    BoardAnswer& place = board_->answer_to(arrival.ticket);
    place.is_done = answer.is_done;
    place.file = describe_file(answer.file.get());
    place.ticket = arrival.ticket;
    system_call(SYS_futex, &place.ticket, FUTEX_WAKE, INT_MAX);
    if (answer.file.get() >= 0)
        loans_.push_back({std::move(answer.file), arrival.request.sender, arrival.ticket});
}

void Inbox::end_loans() {
    loans_.remove_if([this](const Loan& loan) {
        const BoardAnswer& place = board_->answer_to(loan.ticket);
        return place.taken == loan.ticket || place.ticket != loan.ticket || is_gone(loan.borrower);
    });
}

}  // namespace mpiprof
