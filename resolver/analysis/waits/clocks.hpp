// Sets the clocks of a job's hosts by the program's own calls. A message is received after it was sent, and
// nobody leaves a barrier before all have entered it. Each such order bounds the difference between two
// clocks from one side, and the line that fits between all bounds gives that difference and its drift.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace mpiprof {

using HostNumber = std::uint32_t;

/// As the host's own clock showed it.
struct HostMoment {
    HostNumber host = 0;
    std::int64_t ns = 0;
};

class HostClocks {
public:
    explicit HostClocks(std::size_t hosts) : clocks_(hosts) {}

    /// Notes that the first truly came before the second.
    /// An order that is not certain counts only where nothing else bounds two clocks from that side.
    void add_order(HostMoment earlier, HostMoment later, bool is_certain = true);

    /// Once, after all orders.
    void align();

    /// The moment by the clock of the first host to which orders link this one.
    std::int64_t common_ns(HostMoment moment) const;

    /// The most that two aligned clocks can still differ. Nothing where no orders link them both ways.
    std::optional<double> error_ns(HostNumber one, HostNumber other) const;

    /// The largest of those; 0 for a single host.
    double largest_error_ns() const;

    /// One clock against another: at `at_ns` by the other it is ahead by `ahead_ns`, and gains `drift` times
    /// what passes after that.
    struct Line {
        double at_ns = 0;
        double ahead_ns = 0;
        double drift = 0;
        double error_ns = 0;
    };

    /// At this moment by the first host's clock, the second's was ahead by at least, or at most, so much.
    struct Bound {
        double at_ns = 0;
        double ahead_ns = 0;
    };
    struct Bounds {
        std::vector<Bound> lower;
        std::vector<Bound> upper;
        std::vector<Bound> likely_lower;
        std::vector<Bound> likely_upper;
    };

private:
    struct Clock {
        std::optional<HostNumber> reference;
        Line line;  ///< the reference's clock against this one
    };

    std::map<std::pair<HostNumber, HostNumber>, Bounds> bounds_;  ///< the lower number first
    std::vector<Clock> clocks_;
};

}  // namespace mpiprof
