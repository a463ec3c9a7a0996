// How a program's time changes with the number of ranks, and what keeps it from falling.
//
// The run with the fewest ranks is the base. Perfect scaling would divide each of its times by the growth in
// ranks, or under weak scaling keep it. What a run needs beyond that is lost. A rank's wall time is the sum
// of its parts, so the losses of the parts add up to the loss of the run.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "resolver/analysis/analysis.hpp"

namespace mpiprof {

/// What the wall time of the mean rank is divided into.
enum class TimeUse {
    work,
    imbalance,  ///< waiting in MPI, as far as the rank that computes most explains it
    waiting,    ///< for late ranks, beyond that
    transfer,
    mpi,  ///< waiting and transfer together, where a run cannot tell them apart
    io,
    blocked,
    core_wait,
    openmp_wait,
    startup,
    other,  ///< not measured, or the rank ended before the last one
};
inline constexpr std::size_t time_use_count = static_cast<std::size_t>(TimeUse::other) + 1;

/// In nanoseconds.
struct TimeUses {
    std::array<double, time_use_count> ns{};

    double& operator[](TimeUse use) { return ns.at(static_cast<std::size_t>(use)); }
    double operator[](TimeUse use) const { return ns.at(static_cast<std::size_t>(use)); }
};

/// Runs may be of different builds, so code is known by its names.
struct ScaledCode {
    std::string call;  ///< the MPI function that is called here; empty for a function's own work
    std::string function;
    std::string file;
    std::uint32_t line = 0;  ///< only of a call

    auto operator<=>(const ScaledCode&) const = default;
};

struct CodeTime {
    double mean_ns = 0;             ///< of a rank
    double excess_ns = 0;           ///< of a function: what the rank that computes most needs beyond the mean
    std::optional<double> wait_ns;  ///< of a call: the part of the mean that is waiting for late ranks
    std::string module;
    std::string mark;  ///< how far the name can be trusted
};

/// All that the comparison needs of a run, so that the runs can be read one after the other.
struct TimedRun {
    std::string name;  ///< as the user gave it
    std::size_t ranks = 0;
    std::int64_t wall_ns = 0;  ///< of the longest rank
    std::optional<TimeUses> uses;
    bool knows_waits = false;
    double sample_ns = 0;  ///< the mean time that one sample stands for, which sets the noise
    std::map<ScaledCode, CodeTime> code;

    std::string program;
    std::string build_id;
    std::vector<std::string> arguments;
    std::string tool;
    std::string cpu_model;
    std::vector<Problem> warnings;

    /// Whether ranks waited so long for a core that the run says little about the program.
    bool shared_cores() const;
};

/// Throws an Error where the run has no wall time that could be compared.
TimedRun time_run(const std::string& name, const std::shared_ptr<const NamedMeasurements>& job);

struct ScaledRun {
    TimedRun run;                 ///< of several with as many ranks, the one with the median time
    std::size_t repetitions = 1;  ///< how many those are
    double factor = 1;            ///< by which perfect scaling multiplies the times of the base
    double ideal_speedup = 1;
    double efficiency = 1;
    double lost_ns = 0;
    std::optional<TimeUses> losses;

    double speedup() const { return efficiency * ideal_speedup; }
};

struct CodeScaling {
    ScaledCode code;
    std::vector<CodeTime> times;  ///< one for each run
    double lost_ns = 0;           ///< in the run that is judged
    double imbalance_ns = 0;      ///< the part of that which the mean rank does not have
    bool is_clear = false;        ///< the loss is neither tiny, nor within the noise of sampling
};

struct Scaling {
    bool is_weak = false;
    std::vector<ScaledRun> runs;  ///< by rising number of ranks
    std::size_t judged = 0;       ///< the largest run; but none that shared cores, if there is a choice
    std::vector<CodeScaling> functions;  ///< both by falling loss
    std::vector<CodeScaling> call_sites;
    std::vector<Problem> warnings;
};

/// Throws an Error where the runs cannot be compared.
Scaling compare_scaling(std::vector<TimedRun> runs, bool is_weak);

/// The causes of the loss in the run that is judged. A program that scales well has none.
std::vector<Finding> scaling_findings(const Scaling& scaling);

/// "does not divide", "grows" and the like.
std::string describe_growth(const Scaling& scaling, const CodeScaling& function);

Report scaling_report(const Scaling& scaling);

}  // namespace mpiprof
