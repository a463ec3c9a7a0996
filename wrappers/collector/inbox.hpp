// The keeper's end of the requests that the program's processes make with a RankCall.
// wrappers/inject/runtime/freestanding/rank_link.hpp explains the ways on which they come.
#pragma once

#include <functional>
#include <list>
#include <map>

#include "wrappers/collector/shared_memory.hpp"
#include "wrappers/inject/runtime/freestanding/rank_link.hpp"
#include "wrappers/rundir/environment.hpp"

namespace mpiprof {

/// It never waits for one process. A signal may interrupt that, and its handler may make the next request.
class Inbox {
public:
    struct Answer {
        bool is_done = false;
        OwnedDescriptor file;
    };
    using Serve = std::function<Answer(const Request&)>;

    /// Lets a program that runs in `environment` make requests. Throws an Error where the system refuses.
    /// The keeper must not have threads yet.
    Inbox(Environment& environment, std::filesystem::path rank_folder);

    /// Serves the requests that are complete. Where there is none, it waits so long for one.
    void take_requests(int patience_ms, const Serve& serve);

    /// Ends that wait. Safe from another thread.
    void wake() const;

    /// Serves what has been sent so far, and turns away whoever comes later.
    void close(const Serve& serve);

private:
    /// As much of a request as has arrived.
    struct Arrival {
        Request request;
        std::uint32_t ticket = 0;
        bool is_whole = false;

        void add(const RequestPiece& piece);
    };

    struct Caller {
        OwnedDescriptor link;
        Arrival arrival;
        bool has_hung_up = false;

        void receive();
    };

    /// An answer's file stays open until its process has opened it too.
    struct Loan {
        OwnedDescriptor file;
        pid_t borrower = 0;
        std::uint32_t ticket = 0;
    };

    void listen_with(const std::function<bool(int socket)>& bind);
    void heed_knock();

    /// True where more may be waiting.
    bool accept_callers(int listener);

    void serve_arrived(const Serve& serve);
    void serve_pipe(const Serve& serve);
    void serve_callers(const Serve& serve);
    void put_on_board(const Arrival& arrival, Answer answer);
    void end_loans();

    std::filesystem::path rank_folder_;
    PipeEnds pipe_ = open_pipe();
    SharedMemory<AnswerBoard> board_;
    std::map<std::pair<pid_t, std::uint64_t>, Arrival> in_pipe_;  ///< by sender and call
    std::list<Loan> loans_;

    std::vector<OwnedDescriptor> listeners_;
    std::list<Caller> callers_;
    std::optional<Door> door_;  ///< until somebody has knocked
    bool listens_in_folder_ = false;
};

}  // namespace mpiprof
