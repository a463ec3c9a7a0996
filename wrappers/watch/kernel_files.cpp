#include "wrappers/watch/kernel_files.hpp"

#include <algorithm>

#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// The word of that number, counted from 0; 0 where there is none.
std::int64_t number_in_word(std::string_view text, int word) {
    for (; word > 0; --word) {
        const std::size_t space = text.find(' ');
        if (space == std::string_view::npos) return 0;
        text.remove_prefix(space + 1);
    }
    return number_after("", text).value_or(0);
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

SchedulerCounts parse_schedstat(std::string_view text) {
    return {number_in_word(text, 0), number_in_word(text, 1), number_in_word(text, 2)};
}

std::optional<ThreadStatus> parse_stat(std::string_view text) {
    static const std::int64_t tick_ns = 1'000'000'000 / sysconf(_SC_CLK_TCK);
    const std::size_t name_end = text.rfind(") ");
    if (name_end == std::string_view::npos || name_end + 2 == text.size()) return std::nullopt;
    const std::string_view fields = text.substr(name_end + 2);
    return ThreadStatus{.state = fields.front(),
                        .user_ns = number_in_word(fields, 11) * tick_ns,
                        .kernel_ns = number_in_word(fields, 12) * tick_ns,
                        .page_faults = number_in_word(fields, 7),
                        .last_cpu = static_cast<std::uint32_t>(number_in_word(fields, 36))};
}

ThreadFiles::ThreadFiles(const std::filesystem::path& process, pid_t thread)
    : schedstat_{thread_file(process, thread, "schedstat")},
      stat_{thread_file(process, thread, "stat")},
      status_{thread_file(process, thread, "status")},
      io_{process / "io"} {}

/// A kernel without the scheduler's statistics lacks the file, or fills it with zeros.
std::optional<SchedulerCounts> ThreadFiles::scheduler_counts() {
    const SchedulerCounts counts = parse_schedstat(schedstat_.text());
    if (counts.turns > 0) return counts;
    const std::optional<ThreadStatus> ticks = status();
    if (!ticks) return std::nullopt;
    return SchedulerCounts{.on_core_ns = ticks->user_ns + ticks->kernel_ns, .is_exact = false};
}

std::optional<ThreadStatus> ThreadFiles::status() {
    return parse_stat(stat_.text());
}

std::optional<Transfers> ThreadFiles::transfers() {
    const std::string_view text = io_.text();
    if (text.empty()) return std::nullopt;
    const auto number = [text](std::string_view label) { return number_after(label, text).value_or(0); };
    return Transfers{{{number("rchar:"), number("syscr:"), number("read_bytes:")},
                      {number("wchar:"), number("syscw:"), number("write_bytes:")}}};
}

std::int64_t ThreadFiles::sleeps() {
    return number_after("voluntary_ctxt_switches:", status_.text()).value_or(0);
}

}  // namespace mpiprof
