// From the ranks' raw counts to figures: scaling, ratios and the spread over ranks. Each value is the median
// of the repetitions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "resolver/model/measurements.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/rundir/count_record.hpp"

namespace mpiprof {

enum class FigureUnit { nanoseconds, events, ratio, share };

struct FigureSpread {
    double min = 0;
    double mean = 0;
    double max = 0;
    RankNumber max_rank = 0;
};

/// An event's count, scaled and without the cost of measuring; or a ratio of two.
struct Figure {
    std::string name;
    FigureUnit unit = FigureUnit::events;
    std::optional<double> total;  ///< over the ranks that have it; of the wall time, the longest
    std::vector<std::optional<double>> by_rank;  ///< in the order of Counts::ranks
    std::optional<FigureSpread> spread;          ///< over the complete ranks that have it
    std::vector<double> by_repetition;           ///< the totals
    double running = 1;   ///< the least share of its time that a rank's counter ran; the rest is estimated
    double overhead = 0;  ///< what was taken off, summed over ranks
    bool user_only = false;
    std::string unavailable;  ///< why some or all ranks lack it

    bool is_ratio() const { return unit == FigureUnit::ratio || unit == FigureUnit::share; }
    bool is_multiplexed() const { return running < 0.999; }
};

struct CountedScope {
    std::vector<std::string> path;  ///< a region's name after those around it; none for the whole program
    std::uint64_t calls = 0;
    std::uint64_t threads = 0;    ///< of all ranks
    std::vector<Figure> figures;  ///< the same in every scope: the wall time, the events, the ratios
};

struct CountedRank {
    RankNumber number = 0;
    std::string host;
    bool is_complete = true;
};

struct Counts {
    std::vector<CountedRank> ranks;
    CountedScope program;
    std::vector<CountedScope> regions;  ///< each followed by those inside it
    std::size_t repetitions = 1;
};

/// For a run under --tool=stat. Under another tool, a run with --repeat or with marked regions gets their
/// times, and any other input gets nothing. Adds to `warnings`.
std::optional<Counts> count_events(const Measurements& measured, const RankSelection& ranks,
                                   std::vector<Problem>& warnings);

/// A record for each rank, in their order; an empty one where a rank has none.
using RepetitionCounts = std::vector<CountRecord>;

Counts merge_counts(std::vector<CountedRank> ranks, std::span<const RepetitionCounts> repetitions);

}  // namespace mpiprof
