// How a job that went wrong ended: a finding for each failure, and what became of the other ranks.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/analysis/crashes/shown_stack.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_stack = 24;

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

Finding failure_finding(const Analysis& analysis, const Failure& failure, bool is_first_of_several) {
    const auto& [cause, remedy, instruction, extension] = failure.diagnosis;
    const std::string who =
        (is_first_of_several ? "First, " : "") + name_ranks(failure.group.ranks, failure.group.hosts);
    Finding finding{.kind = failure.is_out_of_memory ? "memory" : "crash",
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
        const CrashFacts& crash = *failure.crash;
        finding.evidence.emplace_back(short_stack(
            analysis, {failure.stack, crash.omitted_frames, crash.omitted_at, crash.stack_complete},
            longest_stack));
    }
    return finding;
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
                    .title = job.failures.empty() ? "How the ranks ended" : "How the other ranks ended",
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
                                        : "{} still running, and the launcher then ended the job");
    add_note(job.silent, "recorded no end, and {} either killed with SIGKILL or still running");
    return section;
}

}  // namespace mpiprof
