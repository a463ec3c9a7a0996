// A shared file system may stall for minutes. The collectors' thread must go on meanwhile, since it takes the
// samples, and a process that starts waits for its shared memory. So it leaves its writing to another thread.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace mpiprof {

/// Not a std::thread, whose stack would be as large as `ulimit -s`, which many users set to gigabytes.
/// It inherits the keeper's mask, which blocks every signal.
class SmallThread {
public:
    /// Throws an Error where the system refuses.
    explicit SmallThread(std::function<void()> work);
    SmallThread(const SmallThread&) = delete;
    SmallThread& operator=(const SmallThread&) = delete;
    ~SmallThread() { pthread_join(thread_, nullptr); }

private:
    std::function<void()> work_;
    pthread_t thread_{};
};

class FileWriter {
public:
    FileWriter() = default;
    FileWriter(const FileWriter&) = delete;
    FileWriter& operator=(const FileWriter&) = delete;
    ~FileWriter() { stop(); }

    /// Before this and after `stop`, work is done at once.
    void start();

    /// Work is done in the order in which it was added. It must own its data, and handle its failures.
    void add(std::function<void()> work) { replace("", std::move(work)); }

    /// For work that replaces a whole file, and throws an Error where it cannot. It takes the place of
    /// earlier work on that file that still waits, or has failed.
    void replace(const std::string& file, std::function<void()> work);

    /// Returns when all that was added is done.
    void wait();

    /// The same, and ends the thread.
    void stop();

    /// After `stop`, tries the files again that could not be replaced. Throws the first Error.
    void retry_failed() const;

private:
    struct Task {
        std::function<void()> work;
        std::string file;
    };

    void run();
    void do_next(std::unique_lock<std::mutex>& lock);

    std::mutex mutex_;
    std::condition_variable has_changed_;
    std::deque<Task> tasks_;
    std::vector<Task> failed_;
    bool is_busy_ = false;
    bool is_stopping_ = false;
    std::optional<SmallThread> thread_;
};

}  // namespace mpiprof
