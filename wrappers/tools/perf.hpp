// What perf.cpp needs to run `perf record`.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/plan.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

// How large perf's ring buffers can be when all ranks of a host share the user's locked memory,
// and 1 GiB at most: the rings grow with ranks times CPUs, and the program needs its memory.

/// Each perf maps one ring for each CPU: a power of two of pages, and one page more.
struct LockedMemory {
    std::uint64_t page_size = 4096;
    std::uint64_t cpus = 1;
    std::uint64_t user_bytes_per_cpu = 0;        ///< perf_event_mlock_kb, for all of a user's processes
    std::optional<std::uint64_t> process_bytes;  ///< ulimit -l; nothing where no limit applies
};

LockedMemory read_locked_memory();

/// The ring that each of `ranks` gets, in whatever order they start. 0 where not even a page fits.
std::uint64_t ring_bytes(const LockedMemory& memory, RankNumber ranks);

struct StackCapture {
    CallGraph call_graph = CallGraph::dwarf;
    std::uint32_t stack_size = 16384;

    bool operator==(const StackCapture&) const = default;
};

/// `wanted`, or the nearest to it of which the ring holds several samples; nothing for a useless ring.
std::optional<StackCapture> fit_capture(StackCapture wanted, std::uint64_t ring);

/// `what` is wrong for lack of locked memory: adds the cause and the remedy.
Problem locked_memory_problem(std::string what, const LockedMemory& memory, RankNumber ranks);

// The pair of pipes through which a running `perf record` takes commands, and acknowledges them.

class PerfControl {
public:
    PerfControl() = default;
    PerfControl(OwnedDescriptor commands, OwnedDescriptor answers);

    /// Any command wakes perf, which then empties its rings. Never waits for it.
    void send(const std::string& command);

    /// True once perf has carried out all that was sent; false where it has ended, or stays silent.
    bool await_answers(std::chrono::seconds patience);

private:
    /// False at the end of the pipe.
    bool take_answers();

    OwnedDescriptor commands_;
    OwnedDescriptor answers_;
    std::ptrdiff_t unanswered_ = 0;
};

/// What pauses or resumes sampling, while mappings go on being recorded. `listing` is perf's answer to
/// "evlist"; without one, sampling can only begin.
std::vector<std::string> perf_switch_commands(std::string_view listing, bool paused);

// The lists of --event, as `perf record` needs them.

/// libpfm4's and OProfile's names become codes, and the rest stays. Throws an Error for a wrong mask.
std::string spell_for_perf(std::string_view list);

/// For the first event that this host cannot count.
std::optional<Problem> find_unavailable_event(std::string_view list);

/// For the first name that mpiprof does not know. perf knows more, so ask only when it has refused one.
std::optional<Problem> find_unknown_event(std::string_view list);

// What it means when perf gives up, and what to do about it.

/// The option that an older or smaller perf does not know, without its dashes.
std::optional<std::string> unknown_perf_option(std::string_view log);

bool perf_lacked_locked_memory(std::string_view log);

/// For a perf that ended before it began to record.
Problem explain_perf_refusal(std::string_view log, std::string_view events = {});

Problem perf_cannot_pause();
Problem perf_cannot_compress(std::uint64_t bytes_per_minute);

/// The first lines of what perf said, to quote as a cause.
std::string quote_perf(std::string_view log);

}  // namespace mpiprof
