// Puts a standstill into words: a deadlock, a hang, or ranks that wait for one that works.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/analysis/hangs/counterparts.hpp"
#include "resolver/analysis/hangs/hangs.hpp"
#include "resolver/analysis/losses.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// After a rank has died, a launcher lets the others wait for up to a second or so.
constexpr std::int64_t noticeable_ns = 2'000'000'000;

/// A job hangs after so long without progress. Unless a rank sleeps, this part of its run is enough too.
constexpr std::int64_t long_idle_ns = 60'000'000'000;
constexpr std::int64_t idle_part_of_run = 10;

constexpr std::size_t most_links_told = 4;
constexpr std::size_t most_activities_told = 3;

using Numbers = std::vector<RankNumber>;

/// The verb for so many ranks.
const char* agreeing(const Numbers& ranks, const char* one, const char* several) {
    return ranks.size() == 1 ? one : several;
}

std::string capitalized(std::string text) {
    if (!text.empty()) text[0] = static_cast<char>(std::toupper(text[0]));
    return text;
}

const ThreadSnapshot& waiting_thread(const RankWait& rank) {
    const std::vector<ThreadSnapshot>& threads = rank.state.value().threads;
    const auto found = std::ranges::find_if_not(threads, &std::string::empty, &ThreadSnapshot::call);
    return found != threads.end() ? *found : threads.front();
}

std::int64_t shortest_wait(const Standstill& standstill, const Numbers& ranks) {
    std::int64_t shortest = INT64_MAX;
    for (const RankNumber rank : ranks) shortest = std::min(shortest, standstill.ranks[rank].waited_ns());
    return shortest;
}

std::string describe_cycle(const Standstill& standstill) {
    const Numbers& cycle = standstill.deadlock;
    std::vector<std::string> links;
    for (std::size_t place = 0; place < cycle.size(); ++place) {
        if (place + 1 >= most_links_told && place + 1 < cycle.size()) continue;
        const bool follows_gap = place >= most_links_told;
        const RankNumber next = cycle[(place + 1) % cycle.size()];
        links.push_back(fmt::format("{}{}rank {} waits in {} for {}",
                                    place > 0 && place + 1 == cycle.size() ? "and " : "",
                                    follows_gap ? fmt::format("so on, until ") : "", cycle[place],
                                    waiting_thread(standstill.ranks[cycle[place]]).call,
                                    cycle.size() == 1 ? "itself" : "rank " + std::to_string(next)));
    }
    return join(links, ", ");
}

std::string deadlock_remedy(const Standstill& standstill) {
    std::set<Need> needs;
    for (const RankNumber number : standstill.deadlock) {
        const RankWait& rank = standstill.ranks[number];
        if (is_finalizing(rank.state.value())) {
            return fmt::format(
                "Rank {} has reached MPI_Finalize without the call that another rank waits for. "
                "Look for an early return, or a loop whose length differs between the ranks.",
                number);
        }
        for (const OpenOperation& operation : waiting_thread(rank).operations) needs.insert(operation.need);
    }
    if (needs.lower_bound(Need::all_members) != needs.end()) {
        return "All ranks of a communicator must call the same collectives in the same order. Look for one in a "
               "branch or a loop that not every rank takes alike.";
    }
    if (needs == std::set{Need::receiver}) {
        return "Each of these ranks sends before it receives, which works only while the messages are small "
               "enough for MPI to buffer. Use MPI_Sendrecv, or start the receives first with MPI_Irecv.";
    }
    return "Check that each receive has a send with the same tag and communicator, and that one rank sends "
           "before it receives. MPI_Sendrecv does both at once.";
}

const char* describe_doubt(Doubt doubt) {
    switch (doubt) {
        case Doubt::polls: return "polls in a loop, which may give up";
        case Doubt::free_thread: return "has another thread that could still call MPI";
        case Doubt::under_way: return "may have a message under way, which is only slow";
        case Doubt::uses_file: return "may only be slow with its file";
        case Doubt::other_moment: return "was seen at another moment than the others";
        default: return "waits for something that mpiprof cannot follow";
    }
}

class VerdictWording {
public:
    VerdictWording(const Analysis& analysis, const Standstill& standstill)
        : analysis_{analysis}, standstill_{standstill}, is_over_{is_job_over(analysis.profile)} {}

    Finding stuck() const {
        const bool is_cycle = !standstill_.deadlock.empty();
        Numbers ranks = is_cycle ? standstill_.deadlock : standstill_.awaited;
        std::ranges::sort(ranks);
        return {
            .kind = is_cycle ? "deadlock" : "hang",
            .problem = {.what = capitalized(describe_stuck_ranks(standstill_)),
                        .remedy = is_cycle ? deadlock_remedy(standstill_)
                                           : "Look for an early exit or return there, or a loop whose length "
                                             "differs between the ranks."},
            .is_failure = true,
            .lost_ns = shortest_wait(standstill_, is_cycle ? ranks : standstill_.stuck),
            .ranks = ranks,
            .function = function_of(is_cycle ? ranks : standstill_.stuck)};
    }

    Finding hang(std::int64_t idle_ns) const {
        const Numbers& awaited = standstill_.awaited;
        const std::string opening =
            fmt::format("The job {}: no rank {} made progress for {}. ", is_over_ ? "hung" : "hangs",
                        is_over_ ? "had" : "has", format_duration(idle_ns));
        Finding finding{.kind = "hang", .is_failure = true, .lost_ns = idle_ns, .ranks = awaited};
        if (!awaited.empty()) {
            finding.problem = {opening + who_waits(), "",
                               "Find out from the stack below why " + name_ranks(awaited) +
                                   agreeing(awaited, " does", " do") + " not go on."};
        } else if (!standstill_.waiting.empty()) {
            finding.ranks = standstill_.waiting;
            finding.problem = {opening + unproven_cycle(), "",
                               "Compare the calls below: each needs its counterpart on the other rank."};
        } else {
            for (const RankWait& rank : standstill_.ranks) {
                if (rank.state) finding.ranks.push_back(rank.rank->number);
            }
            finding.problem = {opening + capitalized(activities(finding.ranks)) + '.', "",
                               "Find out from the stacks below what they wait for."};
        }
        finding.function = function_of(finding.ranks);
        return finding;
    }

    std::string who_waits() const {
        const Numbers& waiting = standstill_.waiting;
        return fmt::format("{} {} waited in MPI for {} or more, for {}. {}.",
                           capitalized(name_ranks(waiting)),
                           is_over_ ? "had" : agreeing(waiting, "has", "have"),
                           format_duration(shortest_wait(standstill_, waiting)),
                           name_ranks(standstill_.awaited), capitalized(activities(standstill_.awaited)));
    }

private:
    const char* be(const Numbers& ranks) const {
        return is_over_ ? agreeing(ranks, "was", "were") : agreeing(ranks, "is", "are");
    }

    /// The innermost frame of the program's own code.
    const Frame* own_frame(const RankWait& rank) const {
        if (!rank.state) return nullptr;
        for (const LocationId location : rank.state->stacks[leading_thread(*rank.state)]) {
            const std::span<const Frame> frames = analysis_.symbols.locations[location].frames;
            if (analysis_.summary.roles[frames.back().function] == Role::program) return &frames.back();
        }
        return nullptr;
    }

    std::string function_of(const Numbers& ranks) const {
        const RankWait* const rank = ranks.empty() ? nullptr : standstill_.find(ranks.front());
        const Frame* const frame = rank != nullptr ? own_frame(*rank) : nullptr;
        return frame != nullptr ? analysis_.symbols.functions[frame->function].name : "";
    }

    std::string activity_of(const RankWait& rank) const {
        if (rank.has_left) return "done with MPI";
        if (!rank.state) return "not to be seen";
        const Frame* const frame = own_frame(rank);
        const std::string activity = describe_activity(rank.state->threads[leading_thread(*rank.state)]);
        return frame == nullptr ? activity
                                : activity + ", in " + marked_name(analysis_.symbols, frame->function);
    }

    /// "rank 2 is computing, in solve; ranks 4-5 are sleeping, in main"
    std::string activities(const Numbers& ranks) const {
        std::map<std::string, Numbers> groups;
        for (const RankNumber number : ranks)
            groups[activity_of(*standstill_.find(number))].push_back(number);
        std::vector<std::string> parts;
        for (const auto& [activity, group] : groups)
            parts.push_back(fmt::format("{} {} {}", name_ranks(group), be(group), activity));
        if (parts.size() > most_activities_told) {
            parts.resize(most_activities_told);
            parts.emplace_back("the stacks show the others");
        }
        return join(parts, "; ");
    }

    std::string unproven_cycle() const {
        const Numbers& waiting = standstill_.waiting;
        const RankNumber doubtful =
            std::ranges::max(waiting, {}, [&](RankNumber rank) { return standstill_.ranks[rank].doubt; });
        return fmt::format("{} {} waiting {} in MPI. That this cannot end is not proven, since rank {} {}.",
                           capitalized(name_ranks(waiting)), be(waiting),
                           agreeing(waiting, "alone", "for each other"), doubtful,
                           describe_doubt(standstill_.ranks[doubtful].doubt));
    }

    const Analysis& analysis_;
    const Standstill& standstill_;
    bool is_over_;
};

/// Where --hang-timeout has ended the job. A rank that loses its core between two polls seems to have worked,
/// and that may have happened since.
std::optional<std::int64_t> idle_time_at_timeout(const Profile& profile, const Standstill& standstill) {
    std::optional<std::int64_t> least;
    for (const RankWait& rank : standstill.ranks) {
        if (rank.idle_ns() >= settling_ns) least = std::min(least.value_or(INT64_MAX), rank.idle_ns());
    }
    return profile.job.has_hung ? least : std::nullopt;
}

bool is_idle_for_long(const Profile& profile, const Standstill& standstill) {
    if (!standstill.idle_ns) return false;
    const std::int64_t idle_ns = *standstill.idle_ns;
    std::int64_t running_ns = 0;
    bool may_wake = false;
    for (const RankWait& rank : standstill.ranks) {
        if (!rank.state) continue;
        running_ns = std::max(running_ns, rank.state->running_ns);
        may_wake = may_wake || rank.state->threads.front().activity == ThreadActivity::sleep;
    }
    if (may_wake && !is_job_over(profile)) return idle_ns >= long_idle_ns;
    return idle_ns >= std::clamp(running_ns / idle_part_of_run, noticeable_ns, long_idle_ns);
}

}  // namespace

bool is_job_over(const Profile& profile) {
    return profile.job.exit_status || std::all_of(profile.ranks.begin(), profile.ranks.end(),
                                                  [](const Rank& rank) { return rank.wall_ns.has_value(); });
}

std::string describe_activity(const ThreadSnapshot& thread) {
    std::string in_call =
        thread.call.empty() ? "" : (thread.is_polling ? "polling with " : "in ") + thread.call;
    const std::string besides = in_call.empty() ? "" : ' ' + in_call;
    switch (thread.activity) {
        case ThreadActivity::running: return "running";
        case ThreadActivity::computing: return "computing";
        case ThreadActivity::mpi: return in_call;
        case ThreadActivity::file:
            return "reading or writing " + (thread.file.empty() ? "a file" : "the file " + thread.file) +
                   besides;
        case ThreadActivity::lock: return "waiting for a mutex or another thread";
        case ThreadActivity::sleep: return "sleeping";
        case ThreadActivity::child: return "waiting for a child process";
        case ThreadActivity::input: return "waiting for a pipe, a socket, a terminal or a signal";
        case ThreadActivity::stopped: return "stopped by a signal or a debugger" + besides;
        default: return "blocked in the kernel";
    }
}

std::size_t leading_thread(const RankState& state) {
    const auto works = [](const ThreadSnapshot& thread) {
        return thread.activity == ThreadActivity::computing || thread.activity == ThreadActivity::file;
    };
    const auto worker = std::ranges::find_if(state.threads, works);
    const bool waits_for_thread = state.threads.front().activity == ThreadActivity::lock;
    return waits_for_thread && worker != state.threads.end()
               ? static_cast<std::size_t>(worker - state.threads.begin())
               : 0;
}

std::vector<RankNumber> ranks_on(const std::vector<RankList>& lists) {
    std::set<RankNumber> ranks;
    for (const RankList& list : lists) ranks.insert(list->begin(), list->end());
    return {ranks.begin(), ranks.end()};
}

std::string describe_stuck_ranks(const Standstill& standstill) {
    if (standstill.deadlock.empty()) {
        Numbers gone = standstill.awaited;
        std::erase_if(gone, [&](RankNumber rank) { return !standstill.ranks[rank].has_left; });
        return fmt::format("{} can never go on: {} in MPI for {}, which {} already ended or finalized MPI.",
                           name_ranks(standstill.stuck), agreeing(standstill.stuck, "it waits", "they wait"),
                           name_ranks(gone), agreeing(gone, "has", "have"));
    }
    const std::set<RankNumber> in_cycle{standstill.deadlock.begin(), standstill.deadlock.end()};
    Numbers others = standstill.stuck;
    std::erase_if(others, [&](RankNumber rank) { return in_cycle.contains(rank); });
    return fmt::format("{} {} in a deadlock: {}.", name_ranks(standstill.deadlock),
                       agreeing(standstill.deadlock, "is", "are"), describe_cycle(standstill)) +
           (others.empty() ? ""
                           : fmt::format(" {} {} for ever because of this.", capitalized(name_ranks(others)),
                                         agreeing(others, "waits", "wait")));
}

HangVerdict judge_standstill(const Analysis& analysis, const Standstill& standstill) {
    const VerdictWording wording{analysis, standstill};
    if (!standstill.deadlock.empty()) return {wording.stuck()};

    // Of course the others wait for a rank that has failed, until the launcher ends them.
    const std::vector<Failure> failures = find_failures(analysis.profile).failures;
    if (!failures.empty() && !looks_stopped(failures.front())) return {};
    const auto is_noticeable = [&](const Numbers& ranks) {
        return std::ranges::any_of(
            ranks, [&](RankNumber rank) { return standstill.ranks[rank].waited_ns() >= noticeable_ns; });
    };
    if (is_noticeable(standstill.stuck)) return {wording.stuck()};
    if (const auto idle_ns = idle_time_at_timeout(analysis.profile, standstill))
        return {wording.hang(*idle_ns)};
    if (is_idle_for_long(analysis.profile, standstill)) return {wording.hang(standstill.idle_ns.value_or(0))};
    return {.note =
                !standstill.awaited.empty() && is_noticeable(standstill.waiting) ? wording.who_waits() : ""};
}

void drop_misleading_findings(Report& report, const Analysis& analysis) {
    const std::vector<const Finding*> findings = report.findings();
    if (findings.empty() || !findings.front()->is_failure || !findings.front()->lost_ns) return;
    const std::int64_t hung_ns = findings.front()->lost_ns.value_or(0);
    if (!is_worth_a_finding(hung_ns, job_wall_ns(analysis))) return;
    for (Section& section : report.sections) {
        std::erase_if(section.findings,
                      [](const Finding& finding) { return !finding.is_failure && finding.lost_ns; });
        // The efficiencies would be those of the hang. Programs still get them.
        if (section.key == "waits")
            std::erase_if(section.blocks,
                          [](const Block& block) { return std::holds_alternative<Note>(block); });
        if (section.key != "standstill") continue;
        section.blocks.emplace_back(Note{"The times below include the " + format_duration(hung_ns) +
                                         " of this standstill, so they do not show how the job performs."});
    }
}

}  // namespace mpiprof
