// Who waited for whom in MPI, and why. The way from the ranks' kept instances to the findings:
//
//   matching     finds each instance's counterparts, on clocks that `clocks` has aligned
//   wait_graph   scales these waits to the exact time of each call site, and links each rank to the late ones
//   delays       says what a rank that came late of its own accord did meanwhile, with `extra_time`
//   turns        says what ranks do that wait for each other in a circle
//   waits        follows the waits of the chosen ranks back through the graph, to those delays
//   balance      compares the ranks' whole runs, which needs no instances
//   wait_findings, wait_section
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

struct NamedMeasurements;
struct Summary;

enum class WaitKind : std::uint8_t { collective, late_sender, late_receiver };

/// One function of MPI, as called from one line.
struct CallSite {
    std::string call;
    std::optional<Frame> caller;

    auto key() const {
        const Frame frame = caller.value_or(Frame{});
        return std::tuple{std::string_view{call}, frame.function, frame.file, frame.line};
    }
    bool operator<(const CallSite& other) const { return key() < other.key(); }
};

inline bool is_mpi_io(std::string_view call) {
    return call.starts_with("MPI_File_");
}

/// What made a rank late, at the start of a chain of waits.
enum class Lateness : std::uint8_t {
    work,  ///< more of it than the waiting rank had
    turn,  ///< work that it could only do after the waiting rank's, or alone
    io,
    blocked,
    core_wait,
    mpi,  ///< in calls that did not wait
    unmeasured,
};

struct WaitCause {
    Lateness lateness{};
    FunctionId function;       ///< none where the samples do not show one
    bool is_distinct = false;  ///< see ExtraFunction
    std::vector<RankNumber> ranks;
    std::int64_t ns = 0;  ///< of the waiting
};

/// By falling time.
using WaitCauses = std::vector<WaitCause>;

struct SiteWait {
    CallSite site;
    WaitKind kind{};
    std::int64_t wait_ns = 0;
    std::int64_t busy_wait_ns = 0;     ///< without that of idle ranks
    std::optional<WaitCauses> causes;  ///< none for the short waits of a very large job
};

/// Times are summed over the chosen ranks' main threads.
struct Waits {
    std::optional<std::int64_t>
        total_ns;                   ///< none where no instances were matched; then nothing below is known
    std::int64_t transfer_ns = 0;   ///< the rest of the calls that were divided
    std::int64_t file_ns = 0;       ///< of MPI-IO, apart from its waiting
    std::int64_t undivided_ns = 0;  ///< of calls without a matched instance
    bool is_estimate = false;       ///< from a sample of the calls
    std::optional<std::int64_t> clock_error_ns;  ///< none on a single host

    std::vector<SiteWait> sites;  ///< by falling time
    WaitCauses causes;            ///< of all waits but those of idle ranks
    std::map<CallSite, std::int64_t> by_site;

    /// Nothing for a call that could not be divided.
    std::optional<std::int64_t> wait_ns(const std::string& call) const;
    std::optional<std::int64_t> wait_ns(const std::string& call, const std::optional<Frame>& caller) const;
};

/// Never null. The ranks of `summary` are the chosen ones; the late ones may be any.
std::shared_ptr<const Waits> find_waits(const NamedMeasurements& job, const Summary& summary);

}  // namespace mpiprof
