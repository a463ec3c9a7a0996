// One request from a process of the program to its mpiprof-rank. It needs no libc, leaves errno alone
// and works in a signal handler, also in one that has interrupted another request:
//
//     RankCall{link, RankRequest::append_loads}.add(WordTag::text, lines).post();
#pragma once

#include <utility>

#include "wrappers/inject/runtime/freestanding/rank_link.hpp"

namespace mpiprof {

struct RankAnswer {
    bool is_done = false;
    long file = -1;  ///< a descriptor, which the caller closes
};

/// Where mpiprof-rank is gone or out of reach, every step fails harmlessly.
class RankCall {
public:
    RankCall(const RankLink& rank, RankRequest request, long file = -1);
    RankCall(const RankCall&) = delete;
    RankCall& operator=(const RankCall&) = delete;
    ~RankCall() { hang_up(); }

    RankCall& add(WordTag tag, std::string_view word);
    RankCall& add(WordTag tag, std::uint64_t number);

    /// Sends the request without waiting for mpiprof-rank, which takes requests in the order in which they
    /// were sent. False where it is out of reach.
    bool post();

    /// Waits until mpiprof-rank has done what was asked. Returns the answer's descriptor, or -1.
    long finish() { return await_answer(Patience{Patience::endless_ns}).file; }

    /// The same, for a request that the process can do without: it gives up after ten seconds.
    RankAnswer answer_in_time() { return await_answer(Patience{Patience::usual_ns}); }
    bool finish_in_time() { return answer_in_time().is_done; }

private:
    void put(std::string_view bytes);
    void send_piece();
    void hang_up();
    RankAnswer await_answer(Patience patience);
    RankAnswer await_on_socket(Patience patience);
    RankAnswer await_on_board(AnswerBoard& board, Patience patience);

    const RankLink& rank_;
    long link_ = -1;
    bool is_socket_ = false;
    long file_;
    RequestPiece piece_;
};

}  // namespace mpiprof
