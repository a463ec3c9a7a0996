#include "wrappers/watch/kernel_files.hpp"

#include <algorithm>
#include <charconv>

namespace mpiprof {
namespace {

std::int64_t leading_number(std::string_view text, int base = 10) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    std::int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number, base);
    return number;
}

/// The text from its word of that number on, counted from 0.
std::string_view from_word(std::string_view text, int word) {
    for (; word > 0; --word) {
        const std::size_t space = text.find(' ');
        if (space == std::string_view::npos) return {};
        text.remove_prefix(space + 1);
    }
    return text;
}

std::filesystem::path thread_file(const std::filesystem::path& process, pid_t thread, const char* name) {
    return process / "task" / std::to_string(thread) / name;
}

}  // namespace

KernelFile::KernelFile(const std::filesystem::path& path)
    : file_{open(path.c_str(), O_RDONLY | O_CLOEXEC)}, buffer_(512, '\0') {}

std::string_view KernelFile::text() {
    for (;; buffer_.resize(2 * buffer_.size())) {
        const ssize_t size = pread(file_.get(), buffer_.data(), buffer_.size(), 0);
        if (size < std::ssize(buffer_))
            return {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
    }
}

std::int64_t labelled_number(std::string_view text, std::string_view label, int base) {
    const std::size_t place = text.find(label);
    return place == std::string_view::npos ? 0 : leading_number(text.substr(place + label.size()), base);
}

ThreadFiles::ThreadFiles(const std::filesystem::path& process, pid_t thread)
    : schedstat_{thread_file(process, thread, "schedstat")},
      stat_{thread_file(process, thread, "stat")},
      status_{thread_file(process, thread, "status")},
      io_{process / "io"} {}

/// A kernel without the scheduler's statistics lacks the file, or fills it with zeros.
std::optional<SchedulerCounts> ThreadFiles::scheduler_counts() {
    const std::string_view text = schedstat_.text();
    const SchedulerCounts counts{leading_number(text), leading_number(from_word(text, 1)),
                                 leading_number(from_word(text, 2))};
    if (counts.turns > 0) return counts;
    const std::optional<ThreadStatus> ticks = status();
    if (!ticks) return std::nullopt;
    return SchedulerCounts{.on_core_ns = ticks->user_ns + ticks->kernel_ns, .is_exact = false};
}

std::optional<ThreadStatus> ThreadFiles::status() {
    static const std::int64_t tick_ns = 1'000'000'000 / sysconf(_SC_CLK_TCK);
    const std::string_view text = stat_.text();
    const std::size_t name_end = text.rfind(") ");
    if (name_end == std::string_view::npos || name_end + 2 == text.size()) return std::nullopt;
    const std::string_view fields = text.substr(name_end + 2);
    return ThreadStatus{fields.front(), leading_number(from_word(fields, 11)) * tick_ns,
                        leading_number(from_word(fields, 12)) * tick_ns,
                        leading_number(from_word(fields, 7))};
}

std::optional<Transfers> ThreadFiles::transfers() {
    const std::string_view text = io_.text();
    if (text.empty()) return std::nullopt;
    const auto number = [text](std::string_view label) { return labelled_number(text, label); };
    return Transfers{{{number("rchar:"), number("syscr:"), number("\nread_bytes:")},
                      {number("wchar:"), number("syscw:"), number("\nwrite_bytes:")}}};
}

std::int64_t ThreadFiles::sleeps() {
    return labelled_number(status_.text(), "\nvoluntary_ctxt_switches:");
}

}  // namespace mpiprof
