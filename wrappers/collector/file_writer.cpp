#include "wrappers/collector/file_writer.hpp"

#include <exception>

#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

bool succeeds(const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

}  // namespace

SmallThread::SmallThread(std::function<void()> work) : work_{std::move(work)} {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 512 << 10);
    const auto run = [](void* self) -> void* {
        static_cast<SmallThread*>(self)->work_();
        return nullptr;
    };
    const int error = pthread_create(&thread_, &attributes, run, this);
    pthread_attr_destroy(&attributes);
    if (error == 0) return;
    throw Error{{.what = "cannot start a thread in mpiprof-rank: " + system_message(error),
                 .remedy = "check the limits on processes and memory: ulimit -u -v"}};
}

void FileWriter::start() {
    thread_.emplace([this] { run(); });
}

void FileWriter::replace(const std::string& file, std::function<void()> work) {
    std::unique_lock lock{mutex_};
    if (!file.empty()) std::erase_if(tasks_, [&file](const Task& task) { return task.file == file; });
    tasks_.push_back({std::move(work), file});
    has_changed_.notify_all();
    if (!thread_) do_next(lock);
}

void FileWriter::wait() {
    std::unique_lock lock{mutex_};
    has_changed_.wait(lock, [this] { return tasks_.empty() && !is_busy_; });
}

void FileWriter::stop() {
    add([this] { is_stopping_ = true; });
    thread_.reset();
}

void FileWriter::retry_failed() const {
    for (const Task& task : failed_) task.work();
}

void FileWriter::run() {
    for (std::unique_lock lock{mutex_}; !is_stopping_; do_next(lock))
        has_changed_.wait(lock, [this] { return !tasks_.empty(); });
}

void FileWriter::do_next(std::unique_lock<std::mutex>& lock) {
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    is_busy_ = true;
    lock.unlock();
    const bool has_failed = !succeeds(task.work);
    lock.lock();
    std::erase_if(failed_, [&task](const Task& earlier) { return earlier.file == task.file; });
    if (has_failed && !task.file.empty()) failed_.push_back(std::move(task));
    is_busy_ = false;
    has_changed_.notify_all();
}

}  // namespace mpiprof
