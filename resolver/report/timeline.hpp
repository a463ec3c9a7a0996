// The run over time, for the formats that draw it. Everything is cut into the same slices, and every amount
// of a window is the sum of its slices. So a page that adds them up shows the figures of --time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resolver/report/section.hpp"

namespace mpiprof {

/// One value for each slice.
using SliceValues = std::vector<std::int64_t>;

/// What one rank did, or the sum of several.
struct Lane {
    struct Part {
        std::string key;  ///< as in Note::Part
        std::string name;
        SliceValues values;
    };

    std::vector<RankNumber> ranks;
    bool is_outlier = false;  ///< it was taken out of the groups, since it differs most from the others
    std::vector<Part> parts;  ///< those that are not 0 throughout
};

/// One quantity of all ranks.
struct Track {
    enum class Kind {
        level,   ///< the highest value in the slice, such as memory
        amount,  ///< what was added in the slice; divided by the slice's length it is a rate
        region,  ///< the time that threads spent inside a marked region
    };

    std::string key;  ///< "rss_bytes"; for a region its name
    std::string label;
    Kind kind = Kind::amount;
    Unit unit = Unit::count;
    std::size_t ranks = 0;  ///< how many have it
    SliceValues sum;        ///< over the ranks
    SliceValues highest;    ///< of any one rank
    std::vector<RankNumber> highest_rank;
};

struct Timeline {
    /// In nanoseconds since the job's start, and one more than there are slices. The first and the last slice
    /// may be shorter or longer than the others. All views of a job have the same edges, or with a window a
    /// part of them.
    std::vector<std::int64_t> edges_ns;

    /// Whether the parts of the lanes divide the wall time. If not, as for a perf.data, they divide the
    /// metric.
    bool is_wall_time = false;
    Unit unit = Unit::nanoseconds;  ///< of the parts

    Lane all;

    /// Each rank is in exactly one. Up to `most_lanes` ranks have one each, in their order. More ranks are
    /// sorted by falling compute, and are grouped, except for the outliers.
    std::vector<Lane> lanes;
    std::vector<Track> tracks;

    static constexpr std::size_t most_lanes = 64;
};

/// A function's place on a rank's track. The samples of a slice have no order, so its callees stand side by
/// side.
struct CallSpan {
    FunctionId function;  ///< none for the lost part of cut stacks
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
};

struct RankTrace {
    std::vector<CallSpan> spans;  ///< each before those inside it
    std::vector<std::int64_t> edges_ns;
    std::vector<Track> tracks;
};

}  // namespace mpiprof
