// One rank: the plain facts about it, and its tallies, series and snapshots. With the costs, these are all
// the shapes that a measurement can have. Merging and the cache know only them, so a feature adds none.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "resolver/model/costs.hpp"
#include "resolver/model/sliced_costs.hpp"
#include "resolver/model/stored_bytes.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

enum class RankData {
    complete,
    partial,
    missing,
    skipped,  ///< left out by --ranks when the job ran
};

/// Numbers that were counted under one key, such as the calls and the time of one MPI function at one call
/// site. Readers and analyses see a tally as a struct of their own; see tallies.hpp.
struct Tally {
    std::vector<std::string> key;
    LocationId place;  ///< where the key includes a place in the code; else none
    std::vector<std::int64_t> values;
};

/// A rank's tallies of one kind, packed.
struct TallyList {
    /// Of those that have one. They are kept apart, since merging renumbers them.
    std::vector<LocationId> places;
    StoredBytes bytes;

    void add(const Tally& tally);

    /// In the order in which they were added. Throws MalformedInput for the bytes of a damaged cache.
    void for_each(const std::function<void(const Tally&)>& visit) const;
};

struct SeriesPoint {
    std::int64_t time = 0;
    std::int64_t value = 0;  ///< the level at that time; for an amount, the total so far
};

/// Points by rising time, packed.
class PointList {
public:
    PointList() = default;
    PointList(const std::vector<SeriesPoint>& points);

    bool empty() const { return bytes_.empty(); }

    /// Throws MalformedInput for the bytes of a damaged cache.
    std::vector<SeriesPoint> unpack() const;

private:
    friend class Encoder;
    friend class Decoder;

    StoredBytes bytes_;
};

/// How one quantity of one process changed over time.
struct Series {
    std::string name;       ///< "heap"
    std::string unit;       ///< "bytes"
    std::string time_unit;  ///< "ns" since the process started; massif may count "bytes" or "instructions"
    std::uint32_t pid = 0;  ///< 0 where not known
    PointList points;
};

/// Where one thread was at one moment.
struct Snapshot {
    std::string kind;               ///< why it was taken: "crash"
    std::vector<LocationId> stack;  ///< innermost first
    Tally details;                  ///< what else this kind of snapshot knows
};

struct Rank {
    RankNumber number = 0;
    /// For a child of MPI_Comm_spawn. Those are numbered after the ranks of MPI_COMM_WORLD.
    std::optional<RankNumber> spawned_by;
    std::string host;               ///< empty where not known
    std::string cpu_model;          ///< only for telling two kinds apart; empty where not known
    std::uint32_t vector_bits = 0;  ///< of that CPU; 0 where not known
    RankData data = RankData::complete;
    std::optional<int> exit_code;
    std::optional<int> signal;
    std::optional<int> stop_signal;  ///< by which the rank was told from outside to end
    std::int64_t started_ns = 0;     ///< of its program, since the epoch; 0 where not known
    std::int64_t ended_ns = 0;       ///< since the epoch; 0 where the rank has not recorded its end
    std::optional<std::int64_t> wall_ns;
    std::optional<std::int64_t> cpu_ns;
    std::uint64_t lost_samples = 0;

    std::map<std::string, TallyList, std::less<>> tallies;  ///< by the name of their kind
    std::vector<Series> series;
    std::vector<Snapshot> snapshots;
    std::vector<SlicedCosts> sliced_costs;  ///< one for each file that has times
};

}  // namespace mpiprof
