// mpiprof-rank's end of the requests that wrappers/inject/runtime/freestanding/rank_call.hpp makes.
#pragma once

#include <pthread.h>

#include <functional>
#include <string>
#include <vector>

#include "wrappers/rundir/environment.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

/// What a process is executed with.
struct Invocation {
    std::vector<std::string> arguments;
    Environment environment;
};

struct Request {
    RankRequest kind{};
    pid_t sender = 0;
    OwnedDescriptor file;
    std::string words;

    /// The first word with this tag, or an empty one.
    std::string word(WordTag tag) const;
    Invocation invocation() const;
};

/// The answers to a process that asks how to go on.
OwnedDescriptor order_to_restart(const Invocation& invocation);
OwnedDescriptor order_to_end();

/// Answers the requests of this user's processes, one after the other. It has a thread of its own, so that
/// the copy of a large file does not hold up a signal on its way to the program.
class RequestServer {
public:
    using Handler = std::function<OwnedDescriptor(const Request&)>;

    /// Throws an Error where the system refuses the socket or the thread.
    explicit RequestServer(Handler handler);
    RequestServer(const RequestServer&) = delete;
    RequestServer& operator=(const RequestServer&) = delete;

    /// Waits for the request that is being answered.
    ~RequestServer();

    const std::string& socket_name() const { return name_; }

private:
    int start_thread();
    void serve() const;

    Handler handler_;
    std::string name_;
    OwnedDescriptor listener_;
    pthread_t thread_{};
};

}  // namespace mpiprof
