#include "wrappers/collector/collector_list.hpp"

#include <algorithm>
#include <random>

#include "wrappers/rundir/measured_record.hpp"

namespace mpiprof {
namespace {

using Clock = std::chrono::steady_clock;

/// So that a job that is soon killed outright leaves something, and a report on a young one shows something.
constexpr std::chrono::seconds first_flush{2};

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

/// A short run needs looks at short intervals. A long one gets enough of them anyway.
class LookTimes {
public:
    Deadline next() const { return next_; }

    void hurry() { hurried_until_ = Clock::now() + std::chrono::seconds{2}; }

    /// One falls on each tick, which spares the rank's core an interruption.
    void advance(Deadline next_tick) {
        const Deadline now = Clock::now();
        const Clock::duration longest =
            now < hurried_until_ ? longest_look_interval / 5 : longest_look_interval;
        const Clock::duration usual = std::clamp<Clock::duration>((now - started_) / 200, shortest, longest);
        const Deadline next = now + usual * std::uniform_int_distribution{50, 150}(random_) / 100;
        next_ = usual == longest_look_interval || next + usual / 2 > next_tick ? next_tick : next;
    }

private:
    static constexpr std::chrono::milliseconds shortest{10};

    Deadline started_ = Clock::now();
    Deadline hurried_until_;
    Deadline next_ = started_ + shortest;
    std::minstd_rand random_{static_cast<std::minstd_rand::result_type>(getpid())};
};

bool needs_running_program(RankRequest request) {
    return request == RankRequest::pause || request == RankRequest::resume || request == RankRequest::save;
}

}  // namespace

CollectorList::CollectorList(Environment& environment, std::filesystem::path rank_folder,
                             std::chrono::seconds flush_interval)
    : rank_folder_{std::move(rank_folder)},
      flush_interval_{flush_interval},
      inbox_{environment, rank_folder_} {}

void CollectorList::start(pid_t program) {
    for (const auto& collector : collectors_) collector->start(program);
    next_flush_ = Clock::now() + std::min(first_flush, flush_interval_);
    files_.start();
    thread_.emplace([this] { run(); });
}

void CollectorList::finish(const ProgramEnd& program, RankEnd& end) {
    stop_thread();
    if (failure_) add_warning(end, *failure_);
    for (const auto& collector : collectors_) {
        if (const auto problem = problem_of([&] { collector->finish(program, end); }))
            add_warning(end, *problem);
    }
    if (const auto problem = problem_of([this] { save(); })) note_incomplete(end, *problem);
    if (const auto problem = problem_of([this] { files_.retry_failed(); })) note_incomplete(end, *problem);
}

void CollectorList::run() {
    LookTimes looks;
    for (Deadline next_tick = Clock::now() + tick_interval; !is_stopping_;) {
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(looks.next() - Clock::now());
        inbox_.take_requests(std::max(static_cast<int>(wait.count()), 0),
                             std::bind_front(&CollectorList::serve, this));
        if (Clock::now() < looks.next()) continue;
        const std::scoped_lock turn{turn_};
        if (is_ticking_ && look()) looks.hurry();
        const bool ticks = Clock::now() >= next_tick;
        if (ticks && is_ticking_) tick();
        if (ticks) next_tick = Clock::now() + tick_interval;
        looks.advance(next_tick);
    }
}

void CollectorList::look_now() {
    constexpr std::chrono::milliseconds patience{5};
    if (const std::unique_lock turn{turn_, patience}; turn) look();
}

bool CollectorList::look() {
    bool wants_more = false;
    for (const auto& collector : collectors_)
        problem_of([&] { wants_more = collector->look() || wants_more; });
    return wants_more;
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
    if (measured.lines.empty()) return;
    files_.replace("measured",
                   [this, record = std::move(measured)] { write_measured(rank_folder_, record); });
}

Inbox::Answer CollectorList::serve(const Request& request) {
    const std::scoped_lock turn{turn_};
    if (!is_ticking_ && needs_running_program(request.kind)) return {};
    if (request.kind == RankRequest::save) flush();
    // The answer to the second adds to the process's record of its loads.
    if (request.kind == RankRequest::save || request.kind == RankRequest::start_runtime) files_.wait();
    Inbox::Answer answer{.is_done = true};
    for (const auto& collector : collectors_) {
        const auto problem = problem_of([&] {
            if (OwnedDescriptor given = collector->answer(request); given.get() >= 0)
                answer.file = std::move(given);
        });
        if (!failure_) failure_ = problem;
        if (problem) answer.is_done = false;
    }
    return answer;
}

void CollectorList::stop_thread() {
    is_stopping_ = true;
    inbox_.wake();
    thread_.reset();
    inbox_.close(std::bind_front(&CollectorList::serve, this));
    files_.stop();
}

}  // namespace mpiprof
