#include "resolver/analysis/waits/clocks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mpiprof {
namespace {

using ClockLine = HostClocks::Line;

/// The most by which NTP changes the speed of a clock. Crystals differ by less.
constexpr double largest_drift = 500e-6;

/// The differences that the bounds allow at one moment, given the drift. A negative width means none.
struct Corridor {
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();

    double width() const { return high - low; }
};

class LineFit {
public:
    explicit LineFit(const HostClocks::Bounds& bounds) : bounds_{bounds} {
        const auto [first, last] = std::ranges::minmax(bounds.lower, {}, &HostClocks::Bound::at_ns);
        const auto [other_first, other_last] =
            std::ranges::minmax(bounds.upper, {}, &HostClocks::Bound::at_ns);
        const double begin_ns = std::min(first.at_ns, other_first.at_ns);
        reach_ns_ = (std::max(last.at_ns, other_last.at_ns) - begin_ns) / 2;
        middle_ns_ = begin_ns + reach_ns_;
    }

    /// The middle of all lines that fit. Its error reaches to the furthest of them, at either end of the run.
    /// Where a clock changed its speed none fits, and the error is that of the least bad.
    ClockLine line() const {
        const double best = widest_drift();
        const double least = last_drift_that_fits(best, -largest_drift);
        const double most = last_drift_that_fits(best, largest_drift);
        const double drift = (least + most) / 2;
        ClockLine line{middle_ns_, (corridor(drift).low + corridor(drift).high) / 2, drift};
        for (const double other : {least, best, drift, most}) {
            const auto [low, high] = corridor(other);
            const double in_middle = std::max(std::abs(high - line.ahead_ns), std::abs(low - line.ahead_ns));
            line.error_ns = std::max(line.error_ns, in_middle + std::abs(other - drift) * reach_ns_);
        }
        return line;
    }

private:
    /// No search goes on once the drift matters less than this.
    bool is_exact_enough(double one_drift, double other) const {
        constexpr double negligible_ns = 50;
        return std::abs(one_drift - other) < std::max(negligible_ns / std::max(reach_ns_, 1.0), 1e-15);
    }

    Corridor corridor(double drift) const {
        Corridor allowed;
        for (const auto& [at_ns, ahead_ns] : bounds_.lower)
            allowed.low = std::max(allowed.low, ahead_ns - drift * (at_ns - middle_ns_));
        for (const auto& [at_ns, ahead_ns] : bounds_.upper)
            allowed.high = std::min(allowed.high, ahead_ns - drift * (at_ns - middle_ns_));
        return allowed;
    }

    /// The width is concave in the drift.
    double widest_drift() const {
        double low = -largest_drift;
        double high = largest_drift;
        while (!is_exact_enough(low, high)) {
            const double third = (high - low) / 3;
            const bool rises = corridor(low + third).width() < corridor(high - third).width();
            (rises ? low : high) += rises ? third : -third;
        }
        return (low + high) / 2;
    }

    double last_drift_that_fits(double inside, double outside) const {
        while (!is_exact_enough(inside, outside)) {
            const double middle = (inside + outside) / 2;
            (corridor(middle).width() >= 0 ? inside : outside) = middle;
        }
        return inside;
    }

    const HostClocks::Bounds& bounds_;
    double middle_ns_ = 0;
    double reach_ns_ = 0;  ///< from there to the first and the last bound
};

double ahead_at(const ClockLine& line, double ns) {
    return line.ahead_ns + line.drift * (ns - line.at_ns);
}

ClockLine reversed(const ClockLine& line) {
    return {line.at_ns + line.ahead_ns, -line.ahead_ns, -line.drift / (1 + line.drift), line.error_ns};
}

/// C against A, from B against A and C against B.
ClockLine chained(const ClockLine& first, const ClockLine& second) {
    return {first.at_ns, first.ahead_ns + ahead_at(second, first.at_ns + first.ahead_ns),
            (1 + first.drift) * (1 + second.drift) - 1, first.error_ns + second.error_ns};
}

}  // namespace

void HostClocks::add_order(HostMoment earlier, HostMoment later, bool is_certain) {
    if (earlier.host == later.host) return;
    Bounds& bounds = bounds_[std::minmax(earlier.host, later.host)];
    const auto apart_ns = static_cast<double>(later.ns - earlier.ns);
    if (earlier.host < later.host) {
        (is_certain ? bounds.upper : bounds.likely_upper)
            .push_back({static_cast<double>(earlier.ns), apart_ns});
    } else {
        (is_certain ? bounds.lower : bounds.likely_lower)
            .push_back({static_cast<double>(later.ns), -apart_ns});
    }
}

/// Each host is reached by the links whose errors add up to the least.
void HostClocks::align() {
    struct Link {
        HostNumber host;
        Line line;
    };
    std::vector<std::vector<Link>> links(clocks_.size());  // each with this clock against that host's
    for (auto& [hosts, bounds] : std::exchange(bounds_, {})) {
        if (bounds.lower.empty()) bounds.lower = bounds.likely_lower;
        if (bounds.upper.empty()) bounds.upper = bounds.likely_upper;
        if (bounds.lower.empty() || bounds.upper.empty()) continue;
        const Line line = LineFit{bounds}.line();
        links[hosts.first].push_back({hosts.second, reversed(line)});
        links[hosts.second].push_back({hosts.first, line});
    }
    for (HostNumber reference = 0; reference < clocks_.size(); ++reference) {
        std::multimap<double, Link> reached{{0, {reference, {}}}};
        while (!reached.empty()) {
            const Link next = reached.extract(reached.begin()).mapped();
            if (clocks_[next.host].reference) continue;
            clocks_[next.host] = {reference, next.line};
            for (const Link& link : links[next.host]) {
                if (clocks_[link.host].reference) continue;
                const Line line = chained(link.line, next.line);
                reached.emplace(line.error_ns, Link{link.host, line});
            }
        }
    }
}

std::int64_t HostClocks::common_ns(HostMoment moment) const {
    constexpr double furthest_ns = 0x1p61;  // so that the times of a damaged record cannot overflow
    const double ahead_ns = ahead_at(clocks_[moment.host].line, static_cast<double>(moment.ns));
    return moment.ns + std::llround(std::clamp(ahead_ns, -furthest_ns, furthest_ns));
}

std::optional<double> HostClocks::error_ns(HostNumber one, HostNumber other) const {
    if (one == other) return 0;
    if (clocks_[one].reference != clocks_[other].reference) return std::nullopt;
    return clocks_[one].line.error_ns + clocks_[other].line.error_ns;
}

double HostClocks::largest_error_ns() const {
    double largest = 0;
    double second = 0;
    for (const Clock& clock : clocks_) {
        second = std::max(second, std::min(largest, clock.line.error_ns));
        largest = std::max(largest, clock.line.error_ns);
    }
    return largest + second;
}

}  // namespace mpiprof
