// Runs a rank's collectors: calls them on a timer, and passes them the requests of the program's processes.
// It has a thread of its own, so that a slow file system does not hold up a signal on its way to the program.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "wrappers/collector/collector.hpp"
#include "wrappers/collector/file_writer.hpp"
#include "wrappers/collector/inbox.hpp"

namespace mpiprof {

inline constexpr std::chrono::milliseconds tick_interval{250};

class CollectorList {
public:
    /// Lets a program that runs in `environment` make requests. Throws an Error where the system refuses.
    CollectorList(Environment& environment, std::filesystem::path rank_folder,
                  std::chrono::seconds flush_interval);
    CollectorList(const CollectorList&) = delete;
    CollectorList& operator=(const CollectorList&) = delete;
    ~CollectorList() { stop_thread(); }

    /// Collectors are called in the order in which they were added.
    template <class Kind>
    Kind& add(std::unique_ptr<Kind> collector) {
        return static_cast<Kind&>(*collectors_.emplace_back(std::move(collector)));
    }

    /// For what collectors write while the program runs. All of it is done before `finish` is called.
    FileWriter& files() { return files_; }

    void start(pid_t program);

    /// Flushes at the next tick.
    void flush_soon() { wants_flush_ = true; }

    /// Lets the collectors look at once, from the caller's thread, unless they stay busy. For a program that
    /// has ended, whose counters last only until it is reaped.
    void look_now();

    /// A signal is about to end the program, and a SIGKILL to every process may follow.
    void note_stop_signal() { is_told_to_stop_ = wants_flush_ = true; }
    bool is_told_to_stop() const { return is_told_to_stop_; }

    /// Launchers send SIGCONT up to a second before they end a job.
    void note_continue_signal() { is_told_to_continue_ = true; }
    bool take_continue_signal() { return is_told_to_continue_.exchange(false); }

    /// The program has ended. What it has left running may still record its loads and samples.
    void stop_ticking() { is_ticking_ = false; }

    void finish(const ProgramEnd& program, RankEnd& end);

private:
    void run();
    bool look();
    void tick();
    void flush();
    void save();
    Inbox::Answer serve(const Request& request);
    void stop_thread();

    std::vector<std::unique_ptr<Collector>> collectors_;
    std::filesystem::path rank_folder_;
    std::chrono::seconds flush_interval_;
    Deadline next_flush_;
    Inbox inbox_;
    FileWriter files_;
    std::optional<SmallThread> thread_;
    std::optional<Problem> failure_;  ///< the first of a request
    std::timed_mutex turn_;           ///< held while a collector is called
    std::atomic<bool> wants_flush_ = false;
    std::atomic<bool> is_told_to_stop_ = false;
    std::atomic<bool> is_told_to_continue_ = false;
    std::atomic<bool> is_ticking_ = true;
    std::atomic<bool> is_stopping_ = false;
};

}  // namespace mpiprof
