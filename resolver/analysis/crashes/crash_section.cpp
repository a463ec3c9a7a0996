// How a job that went wrong ended: a finding for each failure, and what became of the other ranks.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_stack = 24;
constexpr std::size_t longest_cycle = 16;

template <class Value>
std::vector<Value> sorted_once(const std::vector<Value>& values) {
    const std::set<Value> distinct{values.begin(), values.end()};
    return {distinct.begin(), distinct.end()};
}

std::string what_happened(const Failure& failure) {
    switch (failure.ending) {
        case Ending::mpi_abort: return fmt::format("called MPI_Abort with code {}", failure.number);
        case Ending::exit: return fmt::format("exited with status {}", failure.number);
        case Ending::signal: break;
    }
    const auto& crash = failure.crash;
    std::string text = "died of " + signal_name(failure.number);
    if (crash && failure.first->exit_code == 0) text = "had a process that " + text;
    return text + (crash && crash->tid != crash->pid ? " in a thread" : "");
}

void add_frames(const Analysis& analysis, LocationId location, std::vector<StackLine>& lines) {
    const Symbols& symbols = analysis.symbols;
    const std::span<const Frame> frames = symbols.locations[location].frames;
    for (const Frame& frame : frames) {
        const Function& function = symbols.functions[frame.function];
        lines.push_back(
            {function.name, short_source(symbols, frame.file, frame.line),
             &frame == &frames.back() ? short_module(analysis.profile, function.module) : "(inlined)",
             trust_mark(symbols, frame.function)});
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

/// A recursion is shown once, with the number of its further frames.
std::vector<StackLine> stack_lines(const Analysis& analysis, std::span<const LocationId> stack,
                                   const CrashFacts& crash) {
    std::uint64_t omitted = crash.omitted_frames;
    std::vector<StackLine> lines;
    for (std::size_t next = 0; next < stack.size();) {
        const std::size_t cycle = cycle_length(stack, next);
        const auto shown = stack.subspan(next, std::max<std::size_t>(cycle, 1));
        for (const LocationId location : shown) add_frames(analysis, location, lines);
        next += shown.size();
        std::uint64_t skipped = 0;
        for (; cycle != 0 && next < stack.size() && std::ranges::count(shown, stack[next]) != 0; ++next)
            ++skipped;
        if (next >= crash.omitted_at) skipped += std::exchange(omitted, 0);
        if (skipped != 0) lines.push_back({"... " + count_of(skipped, "more frame")});
    }
    return lines;
}

DataTable short_stack(const Analysis& analysis, std::span<const LocationId> stack, const CrashFacts& crash) {
    std::vector<StackLine> lines = stack_lines(analysis, stack, crash);
    const auto main = std::ranges::find(lines, "main", &StackLine::function);
    if (main != lines.end()) {
        lines.erase(main + 1, lines.end());
    } else if (!crash.stack_complete) {
        lines.push_back({"... the stack cannot be followed further"});
    }
    if (lines.size() > longest_stack && !analysis.view.verbose) {
        const auto outer =
            lines.erase(lines.begin() + longest_stack * 2 / 3, lines.end() - longest_stack / 3);
        lines.insert(outer, {"... --verbose shows more"});
    }
    return stack_table(std::move(lines));
}

Finding failure_finding(const Analysis& analysis, const Failure& failure, bool is_first_of_several) {
    const auto& [cause, remedy, instruction, extension] = failure.diagnosis;
    const std::string who =
        (is_first_of_several ? "First, " : "") + name_ranks(failure.group.ranks, failure.group.hosts);
    Finding finding{.kind = "crash",
                    .problem = {who + ' ' + what_happened(failure), cause, remedy},
                    .is_failure = true,
                    .ranks = sorted_once(failure.group.ranks)};
    if (failure.group.ranks.size() > 1 && failure.crash)
        finding.evidence.emplace_back(
            Note{"the earliest: " + name_ranks({failure.first->number}, {failure.first->host})});
    if (!instruction.empty()) finding.evidence.emplace_back(Note{"instruction: " + instruction});
    if (failure.crash && !failure.stack.empty()) {
        const Symbols& symbols = analysis.symbols;
        finding.function =
            symbols.functions[symbols.locations[failure.stack.front()].frames.front().function].name;
        finding.evidence.emplace_back(short_stack(analysis, failure.stack, *failure.crash));
    }
    return finding;
}

Json stack_json(const Analysis& analysis, std::span<const LocationId> stack) {
    Json frames = Json::array();
    for (const LocationId id : stack) {
        const ResolvedLocation& location = analysis.symbols.locations[id];
        for (const Frame& frame : location.frames) {
            Json& record = frames.emplace_back(code_record(analysis, frame));
            record["address"] = location.address ? Json(format_hex(value(*location.address))) : Json();
            record["inlined"] = &frame != &location.frames.back();
        }
    }
    return frames;
}

DataTable failure_table(const Analysis& analysis, std::vector<Failure> failures, bool of_crashes) {
    std::erase_if(failures, [=](const Failure& failure) { return is_crash(failure) != of_crashes; });
    TableOf<Failure> table{of_crashes ? "crashes" : "failures", std::move(failures)};
    const auto number_if = [](Ending ending) {
        return
            [=](const Failure& failure) { return failure.ending == ending ? Json(failure.number) : Json(); };
    };
    const auto diagnosed = [](std::string Diagnosis::*part) {
        return [=](const Failure& failure) { return or_null(failure.diagnosis.*part); };
    };
    table.widget = Widget::hidden;
    table.add({"ranks", "", Unit::ranks},
              [](const Failure& failure) { return sorted_once(failure.group.ranks); });
    table.add({"hosts", "", Unit::nested},
              [](const Failure& failure) { return sorted_once(failure.group.hosts); });
    table.add({"first_rank"}, [](const Failure& failure) { return failure.first->number; });
    table.add({"time_ns"}, &Failure::time_ns);
    table.add({"signal"}, [](const Failure& failure) {
        return failure.ending == Ending::signal ? Json(signal_name(failure.number)) : Json();
    });
    table.add({"mpi_abort_code"}, number_if(Ending::mpi_abort));
    table.add({"exit_code"}, number_if(Ending::exit));
    table.add({"cause"}, diagnosed(&Diagnosis::cause));
    table.add({"remedy"}, diagnosed(&Diagnosis::remedy));
    table.add({"instruction"}, diagnosed(&Diagnosis::instruction));
    table.add({"extension"}, diagnosed(&Diagnosis::extension));
    table.add({"fault_address"}, [](const Failure& failure) {
        return failure.crash && failure.crash->fault_address ? Json(format_hex(*failure.crash->fault_address))
                                                             : Json();
    });
    table.add({"stack_overflow"},
              [](const Failure& failure) { return failure.crash && failure.crash->stack_overflow; });
    table.add({"frames", "", Unit::nested},
              [&](const Failure& failure) { return stack_json(analysis, failure.stack); });
    table.add({"omitted_frames"},
              [](const Failure& failure) { return failure.crash ? failure.crash->omitted_frames : 0; });
    return table;
}

}  // namespace

Section crash_section(const Analysis& analysis) {
    const JobFailures job = find_failures(analysis.profile);
    Section section{.key = "ends",
                    .title = "How the other ranks ended",
                    .opens_report = true,
                    .blocks = {failure_table(analysis, job.failures, true),
                               failure_table(analysis, job.failures, false)}};
    section.fields["killed_ranks"] = sorted_once(job.stopped.ranks);
    for (const Failure& failure : job.failures)
        section.findings.push_back(
            failure_finding(analysis, failure, section.findings.empty() && job.failures.size() > 1));

    const auto add_note = [&](const RankGroup& group, std::string_view what) {
        const char* const verb = group.ranks.size() == 1 ? "was" : "were";
        if (!group.ranks.empty())
            section.blocks.emplace_back(
                Note{name_ranks(group.ranks, group.hosts) + ' ' + fmt::format(fmt::runtime(what), verb)});
    };
    const bool is_unprovoked = job.failures.empty() && job.left_early.ranks.empty();
    add_note(job.left_early,
             "ended first, with status 0. Unless you or a time limit stopped the job, "
             "the likely cause is a return or exit without MPI_Finalize");
    add_note(job.stopped, is_unprovoked ? "{} still running when the job was interrupted"
                                        : "did not fail: killed by the launcher afterwards");
    add_note(job.silent, "recorded no end, and {} either killed with SIGKILL or still running");
    return section;
}

}  // namespace mpiprof
