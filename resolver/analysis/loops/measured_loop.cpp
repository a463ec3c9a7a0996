#include "resolver/analysis/loops/measured_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mpiprof {
namespace {

using SampleField = std::int64_t LoopSample::*;
using LoopFigure = MeasuredLoop::Figure;

/// A variant that is this much quicker shows the limit. Less may come from the copy's other place and size.
constexpr double memory_threshold = 0.7;
constexpr double core_threshold = 0.8;

/// A smaller gain in the cache also shows it, where the loads and stores take most of the time.
constexpr double slight_memory_threshold = 0.92;

constexpr double least_cold_share = 1.1;

/// A variant that is this much slower than the original has a limit of its own.
constexpr double implausible_share = 1.4;

/// A timing must be this many times as long as its timer, or the filling of the pipeline decides it.
constexpr double least_timer_multiple = 2;

constexpr std::size_t least_samples = 3;

template <class Value>
LoopFigure quartiles_of(std::span<const LoopSample> samples, const Value& value_of) {
    std::vector<double> values;
    for (const LoopSample& sample : samples) {
        if (const double value = value_of(sample); value > 0 && std::isfinite(value)) values.push_back(value);
    }
    if (values.size() < least_samples) return std::nullopt;
    std::ranges::sort(values);
    return Quartiles{values[values.size() / 4], values[values.size() / 2],
                     values[values.size() - 1 - values.size() / 4]};
}

/// 0 for a failure.
double time_in(const LoopSample& sample, SampleField field) {
    return static_cast<double>(std::max<std::int64_t>(sample.*field, 0));
}

LoopFigure ratio_of(std::span<const LoopSample> samples, SampleField part, SampleField whole) {
    return quartiles_of(
        samples, [=](const LoopSample& sample) { return time_in(sample, part) / time_in(sample, whole); });
}

/// A child cannot have the caches as the program had them. But the real time lies between a warm and a cold
/// repetition, and that tells how to mix the two.
double share_without_arithmetic(const LoopSample& sample) {
    const double warm = time_in(sample, &LoopSample::warm);
    const double cold = time_in(sample, &LoopSample::cold);
    if (std::min({sample.real, sample.warm, sample.cold, sample.warm_without_arithmetic,
                  sample.cold_without_arithmetic}) <= 0)
        return 0;
    const double coldness =
        cold > warm ? std::clamp((time_in(sample, &LoopSample::real) - warm) / (cold - warm), 0.0, 1.0) : 0;
    return std::lerp(time_in(sample, &LoopSample::warm_without_arithmetic),
                     time_in(sample, &LoopSample::cold_without_arithmetic), coldness) /
           std::lerp(warm, cold, coldness);
}

std::string describe_failure(std::int64_t failure) {
    switch (static_cast<ReplayFailure>(failure)) {
        case ReplayFailure::fault: return "the copy ended with a fault";
        case ReplayFailure::system_call: return "it led to a system call, which a copy must not make";
        case ReplayFailure::other_course: return "the copy made other iterations than the original";
        case ReplayFailure::timeout: return "the copy did not end in time";
        case ReplayFailure::no_sandbox: return "the kernel cannot confine a copy, since it lacks seccomp";
        case ReplayFailure::no_child: return "the rank could not fork; check ulimit -u, and the free memory";
        case ReplayFailure::pinned_memory:
            return "on this kernel a fork is not safe for the network's memory; add --env RDMAV_FORK_SAFE=1";
    }
    return "";
}

std::string why_lacking(const TimedLoop& loop, std::span<const LoopSample> samples, SampleField field,
                        std::initializer_list<LoopVariant> variants) {
    for (const LoopVariant variant : variants) {
        const auto number = static_cast<std::size_t>(variant);
        if (number < loop.reasons.size() && !loop.reasons[number].empty()) return loop.reasons[number];
    }
    for (const SampleField own : {field, &LoopSample::warm}) {
        for (const LoopSample& sample : samples) {
            if (sample.*own < 0) return describe_failure(sample.*own);
        }
    }
    return "";
}

bool is_below(const LoopFigure& figure, double threshold) {
    return figure && figure->high < threshold;
}

bool straddles(const LoopFigure& figure, double threshold) {
    return figure && figure->low < threshold && figure->high >= threshold;
}

double median_of(const LoopFigure& figure, double otherwise) {
    return figure ? figure->median : otherwise;
}

constexpr const char* too_noisy =
    "its timings vary too much to tell; measure on a node where nothing else runs";

bool mostly_moves_data(const MeasuredLoop& loop) {
    constexpr double most = 0.75;
    constexpr double clear_lead = 0.15;
    return median_of(loop.without_arithmetic, 0) >
           std::max(most, median_of(loop.without_memory, 1) + clear_lead);
}

/// For a loop that is about as slow with its data in the cache.
void find_limit_in_core(MeasuredLoop& loop, LoopTraits traits, bool has_hidden_chain) {
    const bool waits_for_chain = loop.chain_alone && loop.chain_alone->low >= core_threshold;
    if (is_below(loop.with_known_branches, core_threshold)) {
        loop.doubt = fmt::format(
            "memory is not its limit, and the processor loses {:.0f}% of its time by guessing branches wrongly",
            100 * (1 - median_of(loop.with_known_branches, 1)));
    } else if ((waits_for_chain && !traits.is_branchy) ||
               (traits.chases && median_of(loop.without_arithmetic, 1) >= core_threshold)) {
        loop.bound = Bound::dependency;
    } else if (is_below(loop.without_division, core_threshold)) {
        loop.bound = Bound::division;
    } else if (waits_for_chain || has_hidden_chain) {  // the chain alone takes all branches at once
        loop.doubt =
            "memory is not its limit, but its branches hide whether that is its arithmetic or a dependency";
    } else if (straddles(loop.chain_alone, core_threshold) ||
               straddles(loop.without_division, core_threshold) ||
               straddles(loop.with_known_branches, core_threshold)) {
        loop.doubt = too_noisy;
    } else if (mostly_moves_data(loop)) {
        loop.is_busy_moving = true;
        loop.doubt = "the number of its loads and stores limits it, also where its data is in the cache";
    } else {
        loop.bound = Bound::arithmetic;
    }
}

/// `cold` is the share of its time in cache that it takes with flushed caches. Where that costs nothing, the
/// program was slowed by something else than memory, such as a neighbour on its core.
void give_verdict(MeasuredLoop& loop, LoopTraits traits, const LoopFigure& cold, bool has_hidden_chain) {
    if (!loop.in_cache) {
        loop.doubt = "it could not be timed with its data in the cache";
    } else if (is_below(loop.in_cache,
                        mostly_moves_data(loop) ? slight_memory_threshold : memory_threshold)) {
        if (median_of(cold, least_cold_share) >= least_cold_share)
            loop.bound = Bound::memory;
        else
            loop.doubt = too_noisy;
    } else if (straddles(loop.in_cache, memory_threshold) || loop.in_cache->low > implausible_share) {
        loop.doubt = too_noisy;
    } else {
        find_limit_in_core(loop, traits, has_hidden_chain);
    }
}

std::string why_unmeasured(std::span<const TimedLoop> ranks, std::span<const LoopSample> samples) {
    for (const TimedLoop& rank : ranks) {
        if (!rank.refusal.empty()) return rank.refusal;
    }
    if (std::string failure = why_lacking(ranks.front(), samples, &LoopSample::warm, {}); !failure.empty())
        return failure;
    if (std::ranges::any_of(ranks, &TimedLoop::disturbed))
        return "page faults or other processes interrupted its timings; filling new memory is such a loop";
    return "it ran too briefly in the second run";
}

}  // namespace

MeasuredLoop judge_loop(std::span<const TimedLoop> ranks, LoopTraits traits) {
    std::vector<LoopSample> samples;
    double instances = 0;
    double iterations = 0;
    for (const TimedLoop& rank : ranks) {
        samples.insert(samples.end(), rank.samples.begin(), rank.samples.end());
        instances += static_cast<double>(rank.instances);
        iterations += static_cast<double>(rank.iterations);
    }
    MeasuredLoop loop{.samples = samples.size()};
    if (instances > 0) loop.iterations = iterations / instances;
    // A loop that calls is timed only in the child.
    loop.ns_per_iteration = quartiles_of(samples, [](const LoopSample& sample) {
        return time_in(sample, sample.real != 0 ? &LoopSample::real : &LoopSample::warm) / 1000;
    });
    if (!loop.ns_per_iteration) return {.doubt = why_unmeasured(ranks, samples)};
    if (const LoopFigure stride = quartiles_of(
            samples, [](const LoopSample& sample) { return time_in(sample, &LoopSample::stride); }))
        loop.traced_stride = std::llround(stride->median);
    if (median_of(ratio_of(samples, &LoopSample::piece_ps, &LoopSample::timer_ps), least_timer_multiple) <
        least_timer_multiple) {
        return {.traced_stride = loop.traced_stride,
                .doubt = "its instances are too short to be timed alone; the loop around it matters as much"};
    }

    loop.in_cache = ratio_of(samples, &LoopSample::in_cache, &LoopSample::real);
    loop.without_memory = ratio_of(samples, &LoopSample::without_memory, &LoopSample::real);
    loop.without_arithmetic = quartiles_of(samples, share_without_arithmetic);
    if (traits.is_branchy)
        loop.with_known_branches = ratio_of(samples, &LoopSample::rehearsed, &LoopSample::in_cache);
    loop.chain_alone = quartiles_of(samples, [](const LoopSample& sample) {
        return time_in(sample, &LoopSample::chain_alone) / chain_repeats /
               time_in(sample, &LoopSample::rehearsed);
    });
    loop.without_division = ratio_of(samples, &LoopSample::without_division, &LoopSample::rehearsed);

    const TimedLoop& planned =
        *std::ranges::max_element(ranks, {}, [](const TimedLoop& one) { return one.reasons.size(); });
    const auto note_gap = [&](const LoopFigure& figure, const char* how, SampleField field,
                              std::initializer_list<LoopVariant> variants) {
        const std::string reason = figure ? "" : why_lacking(planned, samples, field, variants);
        if (!reason.empty()) loop.gaps.push_back(fmt::format("not timed {}: {}", how, reason));
    };
    note_gap(loop.in_cache, "in cache", &LoopSample::in_cache,
             {LoopVariant::in_cache, LoopVariant::prefetching});
    note_gap(loop.without_memory, "without loads and stores", &LoopSample::without_memory,
             {LoopVariant::without_memory});
    note_gap(loop.without_arithmetic, "without arithmetic", &LoopSample::warm_without_arithmetic,
             {LoopVariant::without_arithmetic});
    if (loop.in_cache)
        note_gap(loop.without_division, "without division", &LoopSample::without_division,
                 {LoopVariant::without_division});

    const LoopFigure cold = quartiles_of(samples, [](const LoopSample& sample) {
        return sample.cold > 0 ? static_cast<double>(std::max(sample.cold, sample.warm)) /
                                     time_in(sample, &LoopSample::rehearsed)
                               : 0;
    });
    const bool has_hidden_chain =
        !loop.chain_alone &&
        !why_lacking(planned, samples, &LoopSample::chain_alone, {LoopVariant::chain_alone}).empty();
    give_verdict(loop, traits, cold, has_hidden_chain);
    return loop;
}

}  // namespace mpiprof
