// Says in words why a program does not scale, and what to do about it.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "resolver/analysis/losses.hpp"
#include "resolver/analysis/scaling/scaling.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Two runs of one job often differ by so much, so a smaller loss has no cause that could be named.
constexpr double share_lost_by_chance = 0.1;

/// Times that differ by less than this factor are called equal.
constexpr double equal_within = 1.2;

enum class Growth { uneven, appears, grows, stays, falls_slowly };

Growth growth_of(const Scaling& scaling, const CodeScaling& function) {
    const double before = function.times.front().mean_ns;
    const double after = function.times[scaling.judged].mean_ns;
    if (function.imbalance_ns > function.lost_ns / 2) return Growth::uneven;
    if (before == 0) return Growth::appears;
    if (scaling.is_weak || after > before * equal_within) return Growth::grows;
    // With few more ranks, perfect scaling is itself close to an equal time.
    const double halfway = before * (1 + scaling.runs[scaling.judged].factor) / 2;
    return after > std::max(before / equal_within, halfway) ? Growth::stays : Growth::falls_slowly;
}

std::string lasting(double ns) {
    return format_duration(std::llround(ns));
}

/// The clear row with the largest `part`, if that explains a good deal of `lost_ns`.
const CodeScaling* main_cause(const std::vector<CodeScaling>& rows, double lost_ns, const auto& part) {
    const auto largest = std::ranges::max_element(rows, {}, part);
    const bool explains = largest != rows.end() && largest->is_clear && part(*largest) > lost_ns / 4;
    return explains ? &*largest : nullptr;
}

class LossWording {
public:
    explicit LossWording(const Scaling& scaling) : scaling_{scaling} {}

    /// `what` continues "3 s (30%) are lost ", and `cause` is a further sentence. Both lack their full stop.
    Finding describe(TimeUse use, double lost_ns) const {
        switch (use) {
            case TimeUse::work: return work(lost_ns);
            case TimeUse::imbalance: return imbalance(lost_ns);
            case TimeUse::waiting:
                return in_mpi("waiting", "waiting for late ranks", lost_ns, waited,
                              "To see which ranks are late, and why: " + report());
            case TimeUse::transfer:
                return in_mpi(
                    "transfer", "in the transfer of messages", lost_ns, transferred,
                    "Send fewer and larger messages, overlap them with computing, or give each rank "
                    "more work.");
            case TimeUse::mpi:
                return in_mpi(
                    "mpi", "in MPI", lost_ns, spent,
                    "These runs do not show whether that is waiting or transfer. To see the calls: " +
                        report());
            case TimeUse::io:
                return {"io",
                        {"reading and writing files", "",
                         "Let each rank read and write only its own part. To see which files: " + report()}};
            case TimeUse::blocked:
                return {"blocked", {"sleeping and waiting for locks", "", "To see where: " + report()}};
            case TimeUse::core_wait:
                return {"oversubscribed",
                        {"waiting for cores that other ranks, threads or programs used", "",
                         "Give each rank and each thread a core of its own."}};
            case TimeUse::openmp_wait:
                return {"thread-imbalance",
                        {"waiting for OpenMP threads", "",
                         "Use fewer threads for each rank, or see: " + report()}};
            default: return {};
        }
    }

private:
    using Part = double (*)(const CodeTime&);
    static double spent(const CodeTime& time) { return time.mean_ns; }
    static double waited(const CodeTime& time) { return time.wait_ns.value_or(0); }
    static double transferred(const CodeTime& time) {
        return time.mean_ns - time.wait_ns.value_or(time.mean_ns);
    }

    std::string report() const { return "mpiprof report " + shell_quote(judged_.run.name); }

    std::string before_and_after(const CodeScaling& row) const {
        return fmt::format("{} with {}, and {} with {}", lasting(row.times.front().mean_ns),
                           count_of(scaling_.runs.front().run.ranks, "rank"),
                           lasting(row.times[scaling_.judged].mean_ns),
                           format_count(std::int64_t(judged_.run.ranks)));
    }

    Finding work(double lost_ns) const {
        const CodeScaling* const cause = main_cause(scaling_.functions, lost_ns, [](const CodeScaling& row) {
            return row.lost_ns - row.imbalance_ns;
        });
        const Growth growth = cause != nullptr ? growth_of(scaling_, *cause) : Growth::falls_slowly;
        const bool grows = scaling_.is_weak || growth == Growth::grows || growth == Growth::appears;
        Finding finding{
            "work", {grows ? "in work that grows with the number of ranks" : "in work that does not divide"}};
        if (growth == Growth::stays) {
            finding.problem.remedy = "Divide this work among the ranks, or make it faster.";
        } else {
            finding.problem.remedy =
                "Look for loops over all ranks or over the whole problem, and for work on halos. Ranks on one "
                "host also share its memory bandwidth: if fewer ranks on each host are faster, that is the cause.";
        }
        if (cause == nullptr) return finding;
        finding.function = cause->code.function;
        finding.problem.cause = "In " + finding.function + ", a rank spends " + before_and_after(*cause);
        return finding;
    }

    Finding imbalance(double lost_ns) const {
        Finding finding{"imbalance",
                        {"because some ranks compute longer than others", "",
                         "Spread the work more evenly. To see which ranks have most: " + report()}};
        const auto part = [](const CodeScaling& row) { return row.imbalance_ns; };
        if (const CodeScaling* const cause = main_cause(scaling_.functions, lost_ns, part)) {
            finding.function = cause->code.function;
            finding.problem.cause =
                fmt::format("The slowest rank spends {} more than the mean in {}",
                            lasting(cause->times[scaling_.judged].excess_ns), finding.function);
        }
        return finding;
    }

    Finding in_mpi(std::string kind, std::string what, double lost_ns, Part part, std::string remedy) const {
        Finding finding{std::move(kind), {std::move(what), "", std::move(remedy)}};
        const CodeScaling* const cause =
            main_cause(scaling_.call_sites, lost_ns, [&](const CodeScaling& row) {
                return part(row.times[scaling_.judged]) - part(row.times.front()) * judged_.factor;
            });
        if (cause == nullptr) return finding;
        const auto& [call, function, file, line] = cause->code;
        finding.function = function;
        finding.problem.cause = "The largest part is in " + call +
                                (line != 0          ? fmt::format(" at {}:{}", base_name(file), line)
                                 : function.empty() ? ""
                                                    : ", called from " + function);
        return finding;
    }

    const Scaling& scaling_;
    const ScaledRun& judged_ = scaling_.runs[scaling_.judged];
};

/// Where ranks take turns on a core, the time in MPI and in locks is mostly the wait for that turn.
/// An imbalance is measured by the computing.
bool is_blurred_by_shared_cores(TimeUse use) {
    return use != TimeUse::work && use != TimeUse::imbalance && use != TimeUse::io &&
           use != TimeUse::core_wait;
}

}  // namespace

std::string describe_growth(const Scaling& scaling, const CodeScaling& function) {
    if (!function.is_clear) return "";
    switch (growth_of(scaling, function)) {
        case Growth::uneven: return "is uneven";
        case Growth::appears: return "appears";
        case Growth::grows: return "grows";
        case Growth::stays: return "does not divide";
        default: return "divides in part";
    }
}

std::vector<Finding> scaling_findings(const Scaling& scaling) {
    const ScaledRun& judged = scaling.runs[scaling.judged];
    const auto wall_ns = static_cast<double>(judged.run.wall_ns);
    if (!judged.losses) return {};
    const TimeUses& losses = *judged.losses;
    if (judged.lost_ns - losses[TimeUse::startup] < share_lost_by_chance * wall_ns) return {};

    const bool is_blurred = judged.run.shared_cores() || scaling.runs.front().run.shared_cores();
    std::vector<Finding> findings;
    for (std::size_t place = 0; place < time_use_count; ++place) {
        const auto use = static_cast<TimeUse>(place);
        if (!is_worth_a_finding(std::llround(losses[use]), judged.run.wall_ns) ||
            (is_blurred && is_blurred_by_shared_cores(use)))
            continue;
        Finding finding = LossWording{scaling}.describe(use, losses[use]);
        if (finding.kind.empty()) continue;
        finding.lost_ns = std::llround(losses[use]);
        Problem& problem = finding.problem;
        problem.what = describe_loss(std::llround(losses[use]), judged.run.wall_ns) + ' ' + problem.what +
                       '.' + (problem.cause.empty() ? "" : ' ' + std::exchange(problem.cause, "") + '.');
        findings.push_back(std::move(finding));
    }
    return findings;
}

}  // namespace mpiprof
