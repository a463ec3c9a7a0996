#include "resolver/report/crash_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/report/text_table.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t failures_in_full = 3;
constexpr std::size_t failures_named = 10;
constexpr std::size_t longest_stack = 24;
constexpr std::size_t longest_cycle = 16;

using StackRow = std::vector<std::string>;  ///< function, source, module, mark

std::string name_group(const RankGroup& group) {
    return printable(name_ranks(group.ranks, group.hosts));
}

std::string what_happened(const Failure& failure) {
    switch (failure.ending) {
        case Ending::mpi_abort: return fmt::format("called MPI_Abort with code {}", failure.number);
        case Ending::exit: return fmt::format("exited with status {}", failure.number);
        case Ending::signal: break;
    }
    const Rank& rank = *failure.first;
    const auto& crash = rank.fate.crash;
    std::string text = "died of " + signal_name(failure.number);
    if (crash && rank.exit_code == 0) text = "had a process that " + text;
    return text + (crash && crash->tid != crash->pid ? " in a thread" : "");
}

void add_frames(const Report& report, LocationId location, std::vector<StackRow>& rows) {
    const std::span<const Frame> frames = report.symbols.locations[location].frames;
    for (const Frame& frame : frames) {
        const Function& function = report.symbols.functions[frame.function];
        rows.push_back(
            {function.name, short_source(report.symbols, frame.file, frame.line),
             &frame == &frames.back() ? short_module(report.profile, function.module) : "(inlined)",
             trust_mark(report.symbols, frame.function)});
    }
}

/// The length of the cycle of frames that starts at `start` and comes at least three times; or 0.
std::size_t cycle_length(std::span<const LocationId> stack, std::size_t start) {
    for (std::size_t length = 1; length <= longest_cycle && start + 3 * length <= stack.size(); ++length) {
        if (std::ranges::equal(stack.subspan(start, 2 * length), stack.subspan(start + length, 2 * length)))
            return length;
    }
    return 0;
}

/// A recursion stands once, with the number of its further frames.
std::vector<StackRow> stack_rows(const Report& report, const Fate& fate) {
    const std::span<const LocationId> stack = fate.stack;
    std::uint64_t omitted = fate.crash->omitted_frames;
    std::vector<StackRow> rows;
    for (std::size_t next = 0; next < stack.size();) {
        const std::size_t cycle = cycle_length(stack, next);
        const auto shown = stack.subspan(next, std::max<std::size_t>(cycle, 1));
        for (const LocationId location : shown) add_frames(report, location, rows);
        next += shown.size();
        std::uint64_t skipped = 0;
        for (; cycle != 0 && next < stack.size() && std::ranges::count(shown, stack[next]) != 0; ++next)
            ++skipped;
        if (next >= fate.crash->omitted_at) skipped += std::exchange(omitted, 0);
        if (skipped != 0) rows.push_back({"... " + count_of(skipped, "more frame"), "", "", ""});
    }
    return rows;
}

std::string stack_table(const Report& report, const Fate& fate) {
    if (fate.stack.empty()) return "";
    std::vector<StackRow> rows = stack_rows(report, fate);
    const auto main = std::ranges::find(rows, "main", [](const StackRow& row) { return row.front(); });
    if (main != rows.end()) {
        rows.erase(main + 1, rows.end());
    } else if (!fate.crash->stack_complete) {
        rows.push_back({"... the stack cannot be followed further", "", "", ""});
    }
    if (rows.size() > longest_stack && !report.verbose) {
        const auto outer = rows.erase(rows.begin() + longest_stack * 2 / 3, rows.end() - longest_stack / 3);
        rows.insert(outer, {"... --verbose shows more", "", "", ""});
    }
    using enum Column::Kind;
    const TextTable table{
        .columns = {{"function", name}, {"source", text}, {"module", text, 1, Ink::faint}, {"", word}},
        .rows = rows};
    TextStyle inset = report.style;
    inset.width -= 2;
    const std::string lines = format_table(table, inset);
    std::string indented;
    for (const std::string_view line : split(lines, '\n')) {
        if (!line.empty()) indented += fmt::format("  {}\n", line);
    }
    return indented;
}

std::string failure_headline(const Report& report, const Failure& failure, bool is_first_of_several) {
    const std::string& cause = failure.diagnosis.cause;
    const std::string text = (is_first_of_several ? "First, " : "") + name_group(failure.group) + ' ' +
                             what_happened(failure) + (cause.empty() ? "" : ": " + cause);
    std::string lines = wrap(text, report.style.width, "", 2);
    lines.pop_back();
    return paint(lines, Ink::warning, report.style) + '\n';
}

std::string failure_details(const Report& report, const Failure& failure) {
    const Diagnosis& diagnosis = failure.diagnosis;
    std::string text;
    if (failure.group.ranks.size() > 1 && failure.first->fate.crash)
        text +=
            "  the earliest: " + printable(name_ranks({failure.first->number}, {failure.first->host})) + '\n';
    if (!diagnosis.instruction.empty()) text += "  instruction: " + diagnosis.instruction + '\n';
    text += stack_table(report, failure.first->fate);
    for (const std::string_view line : split(diagnosis.remedy, '\n')) {
        if (!line.empty()) text += wrap(line, report.style.width, "  ", 4);
    }
    return text;
}

std::string bystanders(const JobFailures& job, const TextStyle& style) {
    const auto sentence = [&](const RankGroup& group, std::string_view predicate) {
        return group.ranks.empty() ? ""
                                   : wrap(name_group(group) + std::string{predicate}, style.width, "", 2);
    };
    const bool is_unprovoked = job.failures.empty() && job.left_early.ranks.empty();
    return sentence(job.left_early,
                    " ended first, with status 0: unless you or a time limit stopped the job, "
                    "the likely cause is a return or exit without MPI_Finalize") +
           sentence(job.stopped, is_unprovoked ? " did not fail: stopped by a signal from outside"
                                               : " did not fail: killed by the launcher afterwards") +
           sentence(job.silent, " recorded no end: killed outright, or still running");
}

}  // namespace

std::string crash_section(const Report& report) {
    const JobFailures job = find_failures(report.profile);
    std::string text;
    for (std::size_t i = 0; i < job.failures.size(); ++i) {
        if (i == failures_named && !report.verbose) {
            text += fmt::format("... and {}; --verbose shows all\n",
                                count_of(job.failures.size() - i, "other failure"));
            break;
        }
        text += failure_headline(report, job.failures[i], i == 0 && job.failures.size() > 1);
        const bool in_full = i < failures_in_full || report.verbose;
        const std::string details = in_full ? failure_details(report, job.failures[i]) : "";
        if (!details.empty()) text += details + '\n';
    }
    text += bystanders(job, report.style);
    if (text.ends_with("\n\n")) text.pop_back();
    return text;
}

}  // namespace mpiprof
