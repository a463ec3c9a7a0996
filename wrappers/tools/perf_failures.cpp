#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/system/processes.hpp"
#include "wrappers/tools/perf.hpp"

namespace mpiprof {
namespace {

bool perf_said(std::string_view log, std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return log.find(phrase) != log.npos; });
}

Problem forbidden_perf() {
    const std::string text = file_text("/proc/sys/kernel/perf_event_paranoid");
    return {
        .what = "the kernel does not allow perf to sample this program",
        .cause = "kernel.perf_event_paranoid is " + text.substr(0, text.find('\n')) +
                 ": above 2 it forbids perf, and at 2 the kernel's events;\n"
                 "a container's seccomp filter can forbid it too",
        .remedy = "use --tool=sample, or ask an administrator to run: sysctl kernel.perf_event_paranoid=1"};
}

Problem explain_refused_events(std::string_view log, std::string_view list) {
    const bool is_syntax_error = perf_said(log, {"event syntax error", "Cannot find PMU"});
    if (const auto problem = is_syntax_error ? find_unknown_event(list) : find_unavailable_event(list))
        return *problem;
    return {
        .what = "perf cannot sample the events that were asked for",
        .cause = quote_perf(log),
        .remedy = "`mpiprof events` shows this host's events; without --event, mpiprof needs no counters"};
}

}  // namespace

std::optional<std::string> unknown_perf_option(std::string_view log) {
    for (const std::string_view phrase : {"unknown option `", "unknown switch `"}) {
        const std::size_t start = log.find(phrase);
        if (start == std::string_view::npos) continue;
        const std::string_view rest = log.substr(start + phrase.size());
        return std::string{rest.substr(0, rest.find_first_of("='"))};
    }
    if (perf_said(log, {"no support to record build id in mmap"})) return "buildid-mmap";
    return std::nullopt;
}

bool perf_lacked_locked_memory(std::string_view log) {
    return perf_said(log, {"Permission error mapping pages"});
}

Problem explain_perf_refusal(std::string_view log, std::string_view events) {
    if (unknown_perf_option(log) == "control") {
        return {.what = "this perf is too old: it has no --control, which came with Linux 5.10",
                .remedy = "use --tool=sample, or put a newer perf on PATH"};
    }
    if (perf_said(log, {"perf_event_paranoid", "No permission", "Operation not permitted"})) {
        return forbidden_perf();
    }
    if (perf_said(log, {"event syntax error", "is not supported", "doesn't support", "Cannot find PMU"})) {
        return explain_refused_events(log, events);
    }
    return {.what = "perf did not start to record",
            .cause = quote_perf(log),
            .remedy = "check any --tool-arg against `perf record -h`, or use --tool=sample"};
}

Problem perf_cannot_pause() {
    return {.what = "this perf cannot pause, so the profile covers the pauses too",
            .remedy = "use --tool=sample, or put a perf of Linux 5.12 or later on PATH"};
}

Problem perf_cannot_compress(std::uint64_t bytes_per_minute) {
    return {.what = "this perf cannot compress, so it writes about " + format_size(bytes_per_minute) +
                    " per minute for each busy thread",
            .cause = "it was built without zstd, and each sample holds a copy of the stack",
            .remedy = "put a perf with zstd on PATH, such as conda's linux-perf, or use --tool=sample"};
}

std::string quote_perf(std::string_view log) {
    constexpr std::size_t most_lines = 4;
    std::vector<std::string> lines;
    for (const std::string_view line : split(log, '\n')) {
        if (lines.size() == most_lines || line.starts_with(" Usage:")) break;
        if (line.empty() || line.starts_with("Events ") || line.starts_with("Event ")) continue;
        lines.push_back("perf: " + std::string{line});
    }
    return join(lines, "\n");
}

}  // namespace mpiprof
