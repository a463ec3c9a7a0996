#include "wrappers/rank/polling_work.hpp"

#include <algorithm>

#include "wrappers/message/words.hpp"
#include "wrappers/rundir/library_kind.hpp"

namespace mpiprof {
namespace {

/// The instructions of an empty loop get a few percent of its samples.
constexpr double least_working_share = 0.15;

constexpr double fewest_poll_samples = 8;
constexpr double remembered_poll_samples = 256;

/// Sampling may have been paused since.
constexpr std::chrono::seconds oldest_poll_sample{2};

}  // namespace

BetweenPolls PollingWork::judge(pid_t process, pid_t thread, const OpenMpiCall& loop, Moment now) {
    // Python needs all of such a gap for the loop itself.
    const CodePlace site = paths_.place_of(process, return_address_of_site(loop.site) - 1);
    if (paths_.file_of(site).find("/mpi4py/") != std::string_view::npos) return BetweenPolls::nothing;

    std::erase_if(threads_,
                  [&](const auto& one) { return now - one.second.last_sample > oldest_poll_sample; });
    Evidence& evidence = threads_[thread];
    if (evidence.loop_started != loop.started)
        evidence = {loop.started, std::max(loop.started, now - oldest_poll_sample)};

    const ThreadId id{static_cast<std::uint32_t>(process), static_cast<std::uint32_t>(thread)};
    for (const PathSample& sample : paths_.recent()) {
        if (sample.thread == id) add(sample, evidence);
    }
    if (const PathSample* const latest = paths_.latest(id)) add(*latest, evidence);
    if (evidence.samples < fewest_poll_samples) return BetweenPolls::unknown;
    return evidence.in_own_code > least_working_share * evidence.samples ? BetweenPolls::work
                                                                         : BetweenPolls::nothing;
}

void PollingWork::add(const PathSample& sample, Evidence& evidence) const {
    if (sample.moment <= evidence.last_sample || sample.state != ThreadState::running || sample.stack.empty())
        return;
    constexpr double kept = 1 - 1 / remembered_poll_samples;
    evidence.last_sample = sample.moment;
    evidence.samples = evidence.samples * kept + 1;
    evidence.in_own_code = evidence.in_own_code * kept + (is_in_own_code(sample) ? 1 : 0);
}

/// A loop may read the clock or yield its core, and still only wait.
bool PollingWork::is_in_own_code(const PathSample& sample) const {
    const std::string_view innermost = paths_.file_of(sample.stack.front());
    if (library_kind(innermost) != LibraryKind::other || base_name(innermost).starts_with("libmpiprof") ||
        innermost.find("vdso") != std::string_view::npos)
        return false;
    return std::ranges::none_of(sample.stack, [this](CodePlace place) {
        return library_kind(paths_.file_of(place)) == LibraryKind::mpi;
    });
}

}  // namespace mpiprof
