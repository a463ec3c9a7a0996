#include "wrappers/collector/collector_list.hpp"

#include <poll.h>

#include <random>
#include <thread>

#include "wrappers/inject/runtime/freestanding/rank_call.hpp"
#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

using Clock = std::chrono::steady_clock;

/// So that a job that is soon killed outright leaves something, and a report on a young one shows something.
constexpr std::chrono::seconds first_flush{2};

enum class Arrived { partly, wholly, never };

/// Takes what a readable connection has of its request, without waiting for more.
Arrived receive_more(int link, Request& request) {
    if (request.kind == RankRequest{}) {
        ByteWithFile first;
        first.receive(link);
        request.kind = RankRequest{first.byte};
        request.file = OwnedDescriptor{static_cast<int>(first.file)};
        if (first.byte == 0) return Arrived::never;
    }
    for (std::array<char, 4096> bytes{};;) {
        const long size = uninterrupted_call(SYS_read, link, bytes.data(), bytes.size());
        if (size == 0) return Arrived::wholly;
        if (size < 0) return size == -EAGAIN ? Arrived::partly : Arrived::never;
        request.bytes.append(bytes.data(), static_cast<std::size_t>(size));
    }
}

std::string random_socket_name() {
    std::random_device random;
    return "mpiprof-" + std::to_string(random()) + '-' + std::to_string(random());
}

Error cannot_listen(int error) {
    return Error{{.what = "cannot listen to the program: " + system_message(error),
                  .remedy = "check the limits on files, processes and memory: ulimit -n -u -v"}};
}

/// Returns the problem that `work` threw, if any. Nothing that a collector does may end the rank.
std::optional<Problem> problem_of(const std::function<void()>& work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error& error) {
        return error.problem();
    } catch (const std::exception& error) {
        return Problem{.what = std::string{"a measurement failed in mpiprof-rank: "} + error.what()};
    }
}

bool needs_running_program(RankRequest request) {
    return request == RankRequest::pause || request == RankRequest::resume || request == RankRequest::save;
}

}  // namespace

CollectorList::CollectorList(Environment& environment, std::filesystem::path rank_folder,
                             std::chrono::seconds flush_interval)
    : rank_folder_{std::move(rank_folder)},
      flush_interval_{flush_interval},
      listener_{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)} {
    const std::string name = random_socket_name();
    const AbstractAddress own{name};
    if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&own.address), own.size) != 0 ||
        listen(listener_.get(), SOMAXCONN) != 0)
        throw cannot_listen(errno);
    environment.set(rank_socket_variable, name);
}

/// Not a std::thread, whose stack would be as large as `ulimit -s`, which many users set to gigabytes.
/// It inherits the keeper's mask, which blocks every signal.
void CollectorList::start(pid_t program) {
    for (const auto& collector : collectors_) collector->start(program);
    next_flush_ = Clock::now() + std::min(first_flush, flush_interval_);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 512 << 10);
    const auto run_list = [](void* list) -> void* {
        static_cast<CollectorList*>(list)->run();
        return nullptr;
    };
    pthread_t thread{};
    const int error = pthread_create(&thread, &attributes, run_list, this);
    pthread_attr_destroy(&attributes);
    if (error != 0) throw cannot_listen(error);
    thread_ = thread;
}

void CollectorList::finish(const ProgramEnd& program, RankEnd& end) {
    stop_thread();
    if (failure_) add_warning(end, *failure_);
    for (const auto& collector : collectors_) {
        if (const auto problem = problem_of([&] { collector->finish(program, end); }))
            add_warning(end, *problem);
    }
    if (const auto problem = problem_of([this] { save(); })) note_incomplete(end, *problem);
}

void CollectorList::run() {
    for (Deadline next_tick = Clock::now() + tick_interval; !is_stopping_;) {
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_tick - Clock::now());
        take_requests(std::max(static_cast<int>(wait.count()), 0));
        if (Clock::now() < next_tick) continue;
        if (is_ticking_) tick();
        next_tick = Clock::now() + tick_interval;
    }
}

void CollectorList::tick() {
    if (wants_flush_.exchange(false) || Clock::now() + tick_interval > next_flush_) flush();
    for (const auto& collector : collectors_) problem_of([&] { collector->tick(); });
}

void CollectorList::flush() {
    next_flush_ = Clock::now() + flush_interval_;
    for (const auto& collector : collectors_) problem_of([&] { collector->flush(); });
    problem_of([this] { save(); });
}

void CollectorList::save() {
    Record measured;
    for (const auto& collector : collectors_) collector->save(measured);
    if (!measured.lines.empty()) write_measured(rank_folder_, std::move(measured));
}

/// It never waits for one caller. A signal may interrupt that, and its handler may be the next caller.
void CollectorList::take_requests(int patience_ms) {
    std::vector<pollfd> links{{listener_.get(), POLLIN}};
    for (const Caller& caller : callers_) links.push_back({caller.link.get(), POLLIN});
    if (poll(links.data(), links.size(), patience_ms) <= 0) return;
    auto caller = callers_.begin();
    for (const pollfd& link : std::span{links}.subspan(1)) {
        const Arrived arrived = link.revents != 0 ? receive_more(link.fd, caller->request) : Arrived::partly;
        // A caller that has given up has written its loads itself.
        const bool is_abandoned =
            (link.revents & POLLHUP) != 0 && caller->request.kind == RankRequest::append_loads;
        if (arrived == Arrived::wholly && !is_abandoned) serve(caller->request, link.fd);
        caller = arrived == Arrived::partly ? std::next(caller) : callers_.erase(caller);
    }
    if (links.front().revents != 0 && !is_stopping_) accept_caller();
}

void CollectorList::accept_caller() {
    OwnedDescriptor link{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    // Where descriptors have run out, the caller still waits, and poll would return at once.
    if (link.get() < 0) std::this_thread::sleep_for(tick_interval / 25);
    if (ucred peer{}; has_own_user_as_peer(link.get(), peer))
        callers_.push_back({std::move(link), {.sender = peer.pid}});
}

void CollectorList::serve(const Request& request, int link) {
    if (!is_ticking_ && needs_running_program(request.kind)) return;
    if (request.kind == RankRequest::save) flush();
    OwnedDescriptor file;
    bool is_done = true;
    for (const auto& collector : collectors_) {
        const auto problem = problem_of([&] {
            if (OwnedDescriptor given = collector->answer(request); given.get() >= 0) file = std::move(given);
        });
        if (!failure_) failure_ = problem;
        is_done = is_done && !problem;
    }
    ByteWithFile answer;
    answer.byte = is_done ? 1 : 0;
    answer.file = file.get();
    answer.send(link);
}

/// Closing the sockets turns away whoever still waits.
void CollectorList::stop_thread() {
    is_stopping_ = true;
    shutdown(listener_.get(), SHUT_RDWR);
    if (const auto thread = std::exchange(thread_, std::nullopt)) pthread_join(*thread, nullptr);
    listener_ = {};
    callers_.clear();
}

}  // namespace mpiprof
