#include "wrappers/inject/runtime/freestanding/rank_call.hpp"

#include <linux/futex.h>
#include <poll.h>

#include <ctime>

namespace mpiprof {
namespace {

/// After so long, a waiting process looks whether the keeper is still there, and whether its patience lasts.
constexpr timespec short_wait{.tv_nsec = 100'000'000};

void wait_shortly(long link, short event) {
    pollfd wanted{static_cast<int>(link), event};
    timespec left = short_wait;
    system_call(SYS_ppoll, &wanted, 1, &left, 0, 0);
}

/// In the /proc that shows the keeper. The process may have another pid in a namespace of its own.
std::int32_t own_pid_in_proc() {
    std::array<char, 16> digits{};
    const long size = system_call(SYS_readlinkat, AT_FDCWD, "/proc/self", digits.data(), digits.size());
    return size > 0
               ? static_cast<std::int32_t>(value_of_digits({digits.data(), static_cast<std::size_t>(size)}))
               : 0;
}

AnswerBoard* map_board(const RankLink& rank) {
    const long file = rank.open_file(rank.keeper.board);
    if (file < 0) return nullptr;
    const long pages =
        system_call(SYS_mmap, 0, sizeof(AnswerBoard), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    system_call(SYS_close, file);
    return pages < 0 ? nullptr : reinterpret_cast<AnswerBoard*>(pages);
}

}  // namespace

RankCall::RankCall(const RankLink& rank, RankRequest request, long file)
    : rank_{rank}, file_{file}, piece_{.call = reinterpret_cast<std::uintptr_t>(this), .kind = request} {
    // Only a socket carries a file, and only a process in a container sends one.
    if (file < 0) link_ = rank.open_file(rank.keeper.pipe);
    is_socket_ = link_ < 0;
    if (is_socket_) {
        link_ = rank.connect();
    } else {
        piece_.sender = own_pid_in_proc();
    }
    add(WordTag::pid, static_cast<std::uint64_t>(system_call(SYS_getpid)));
}

RankCall& RankCall::add(WordTag tag, std::string_view word) {
    put({reinterpret_cast<const char*>(&tag), 1});
    put(word);
    put(word_end);
    return *this;
}

RankCall& RankCall::add(WordTag tag, std::uint64_t number) {
    return add(tag, FixedText<24>{}.add_number(number).view());
}

bool RankCall::post() {
    piece_.is_last = true;
    send_piece();
    return link_ >= 0;
}

void RankCall::put(std::string_view bytes) {
    for (const char byte : bytes) {
        if (piece_.size == piece_.bytes.size()) send_piece();
        piece_.bytes[piece_.size++] = byte;
    }
}

void RankCall::send_piece() {
    for (Patience patience{Patience::usual_ns}; link_ >= 0; wait_shortly(link_, POLLOUT)) {
        const long sent = is_socket_ ? send_message(link_, std::as_bytes(std::span{&piece_, 1}), file_)
                                     : system_call(SYS_write, link_, &piece_, sizeof piece_);
        if (sent > 0) break;
        if (sent == -EAGAIN && (is_socket_ || rank_.sees(rank_.keeper.pipe)) && patience.lasts()) continue;
        hang_up();
        break;
    }
    file_ = -1;
    piece_.is_first = false;
    piece_.size = 0;
}

void RankCall::hang_up() {
    if (link_ >= 0) system_call(SYS_close, std::exchange(link_, -1));
}

RankAnswer RankCall::await_answer(Patience patience) {
    if (is_socket_) return await_on_socket(patience);
    AnswerBoard* const board = map_board(rank_);
    if (board == nullptr) return {};
    const RankAnswer answer = await_on_board(*board, patience);
    system_call(SYS_munmap, board, sizeof *board);
    return answer;
}

RankAnswer RankCall::await_on_socket(Patience patience) {
    piece_.ticket = 1;
    if (!post()) return {};
    RankAnswer answer;
    const auto message = std::as_writable_bytes(std::span{&answer.is_done, 1});
    while (receive_message(link_, message, answer.file) == -EAGAIN && patience.lasts())
        wait_shortly(link_, POLLIN);
    return answer;
}

RankAnswer RankCall::await_on_board(AnswerBoard& board, Patience patience) {
    while (piece_.ticket == 0) piece_.ticket = ++board.last_ticket;
    if (!post()) return {};
    hang_up();
    BoardAnswer& answer = board.answer_to(piece_.ticket);
    for (std::uint32_t seen = 0; (seen = answer.ticket) != piece_.ticket;) {
        if (!rank_.sees(rank_.keeper.pipe) || !patience.lasts()) return {};
        system_call(SYS_futex, &answer.ticket, FUTEX_WAIT, seen, &short_wait);
    }
    const RankAnswer taken{answer.is_done, rank_.open_file(answer.file)};
    // A socket would have passed the keeper's lock along with the file; see SharedMemory::lend.
    if (taken.file >= 0) system_call(SYS_flock, taken.file, LOCK_SH);
    answer.taken = piece_.ticket;
    return taken;
}

}  // namespace mpiprof
