#include "wrappers/tools/short_threads.hpp"

namespace mpiprof {
namespace {

constexpr std::int64_t ticks_of_long_thread = 4;

/// The program can fill the ring with anything.
constexpr std::size_t most_noted_threads = 4096;

}  // namespace

void ShortThreads::note_sample(const SampleHead& head, std::span<const std::uint64_t> stack) {
    if (last_samples_.size() == most_noted_threads) last_samples_.clear();
    Sample& last = last_samples_[head.thread];
    if (static_cast<std::int64_t>(last.head.ns) > ticks_of_long_thread * tick_ns_ + period_ns_) return;
    const std::uint64_t earlier_ns = last.head.ns;
    last = {head, {stack.begin(), stack.end()}};
    last.head.ns += earlier_ns;
}

std::optional<ShortThreads::Sample> ShortThreads::note_end(std::uint64_t thread, std::uint64_t routine,
                                                           std::int64_t cpu_ns) {
    auto last = last_samples_.extract(thread);
    if (cpu_ns >= ticks_of_long_thread * tick_ns_) return std::nullopt;
    if (owed_ns_.size() == most_noted_threads) owed_ns_.clear();
    std::int64_t& owed_ns = owed_ns_[{routine, cpu_ns / tick_ns_}];
    owed_ns += cpu_ns - (last ? static_cast<std::int64_t>(last.mapped().head.ns) : 0);
    if (!last || owed_ns < period_ns_) return std::nullopt;
    last.mapped().head.ns = static_cast<std::uint64_t>(owed_ns - owed_ns % period_ns_);
    owed_ns %= period_ns_;
    return std::move(last.mapped());
}

}  // namespace mpiprof
