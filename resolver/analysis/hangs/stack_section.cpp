// Where the ranks stand: those with equal stacks together, and the odd ones first.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "resolver/analysis/crashes/failures.hpp"
#include "resolver/analysis/crashes/shown_stack.hpp"
#include "resolver/analysis/hangs/hangs.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/analysis/waits/waits.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// How much people see without --verbose.
struct StackLimits {
    std::size_t groups;
    std::size_t frames;
    std::size_t details;
};
constexpr StackLimits in_summary{.groups = 4, .frames = 9, .details = 3};
constexpr StackLimits on_request{.groups = 20, .frames = 24, .details = 8};

/// In the order of ThreadActivity and of Need.
constexpr std::array activity_keys{"unknown", "running", "computing", "mpi",   "file",
                                   "lock",    "sleep",   "child",     "input", "stopped"};
constexpr std::array need_keys{"other", "send", "receive", "collective", "collective", "collective"};

/// Ranks that have a state, in rising order.
using StackGroup = std::vector<const RankWait*>;

const LocatedState& state_in(const RankWait* rank) {
    return rank->state.value();
}

const ThreadSnapshot& main_thread_of(const RankWait* rank) {
    return state_in(rank).threads.front();
}

/// One operation of one thread; or a call of which no operation is known.
struct OpenCall {
    const RankWait* rank;
    const ThreadSnapshot* thread;
    const OpenOperation* operation = nullptr;
    RankList awaited;
};

std::vector<OpenCall> open_calls(const RankWait* rank) {
    std::vector<OpenCall> calls;
    for (std::size_t place = 0; place < state_in(rank).threads.size(); ++place) {
        const ThreadSnapshot& thread = state_in(rank).threads[place];
        if (thread.call.empty()) continue;
        const auto awaited = [&](std::size_t operation) {
            const bool is_known = place < rank->awaited.size() && operation < rank->awaited[place].size();
            return is_known ? rank->awaited[place][operation] : nullptr;
        };
        if (thread.operations.empty()) calls.push_back({rank, &thread, nullptr, awaited(0)});
        for (std::size_t operation = 0; operation < thread.operations.size(); ++operation)
            calls.push_back({rank, &thread, &thread.operations[operation], awaited(operation)});
    }
    return calls;
}

/// "5.1 s", or "2.0 s to 5.1 s" where the ranks differ clearly.
std::string describe_times(const StackGroup& group, const auto& time_of) {
    const auto [least, most] = std::ranges::minmax(group, {}, time_of);
    const bool are_alike = time_of(most) - time_of(least) < std::max(time_of(most) / 10, settling_ns / 2);
    return (are_alike ? "" : format_duration(time_of(least)) + " to ") + format_duration(time_of(most));
}

/// A job that ended well has none, and its report should not pay for this section.
bool has_snapshots(const Profile& profile) {
    return std::any_of(profile.ranks.begin(), profile.ranks.end(),
                       [](const Rank& rank) { return !rank.snapshots.empty(); });
}

/// It lives as long as the tables that it makes.
class StackView {
public:
    StackView(const Analysis& analysis, std::optional<std::int64_t> now_ns)
        : analysis_{analysis}, now_ns_{now_ns}, limits_{now_ns ? on_request : in_summary} {
        for (RankWait& rank : standstill_.ranks) {
            for (std::size_t place = 0; rank.state && place < rank.state->threads.size(); ++place)
                fold_mpi(rank.state->threads[place], rank.state->stacks[place]);
        }
    }

    const Standstill& waits() const { return standstill_; }
    const StackLimits& limits() const { return limits_; }

    /// Programs get ranks apart that wait for different ranks, or for none.
    std::vector<StackGroup> groups(bool by_awaited) const {
        std::map<std::pair<std::vector<ThreadKey>, std::vector<RankList>>, StackGroup> by_key;
        for (const RankWait& rank : standstill_.ranks) {
            if (!rank.state || !analysis_.view.ranks.contains(rank.rank->number)) continue;
            by_key[{keys_of(*rank.state), by_awaited ? rank.awaited_lists() : std::vector<RankList>{}}]
                .push_back(&rank);
        }
        std::vector<StackGroup> groups;
        for (auto& [key, group] : by_key) groups.push_back(std::move(group));
        std::set<RankNumber> culprits{standstill_.deadlock.begin(), standstill_.deadlock.end()};
        culprits.insert(standstill_.awaited.begin(), standstill_.awaited.end());
        std::ranges::sort(groups, {}, [&](const StackGroup& group) {
            const RankNumber first = group.front()->rank->number;
            return std::tuple{!culprits.contains(first), group.size(), first};
        });
        return groups;
    }

    Entry entry(const StackGroup& group) const {
        const LocatedState& state = state_in(group.front());
        Entry entry{title(group), call_notes(group)};
        for (std::size_t place = 0; place < state.threads.size(); ++place) {
            const ThreadSnapshot& thread = state.threads[place];
            if (place > 0) entry.details.emplace_back(Note{"another thread, " + describe_activity(thread)});
            if (state.stacks[place].empty()) continue;
            entry.details.emplace_back(
                short_stack(analysis_, {.locations = state.stacks[place], .is_whole = thread.is_stack_whole},
                            limits_.frames));
        }
        return entry;
    }

    /// Up to the rank's end, or to now. A report does not depend on when it is made, so it knows no now.
    std::optional<std::int64_t> age_ns(const RankWait* rank) const {
        const std::optional<std::int64_t> until = rank->rank->ended_ns > 0 ? rank->rank->ended_ns : now_ns_;
        return until ? std::optional{std::max<std::int64_t>(*until - state_in(rank).taken_ns, 0)}
                     : std::nullopt;
    }

    std::string communicator_name(const OpenCall& call) const {
        const OpenOperation& operation = *call.operation;
        if (operation.communicator == OpenOperation::world) return "MPI_COMM_WORLD";
        if (operation.communicator == 0) return "an unknown communicator";
        const std::string& function = call.thread->call;
        std::string name = fmt::format("a {} of {}",
                                       is_mpi_io(function)                ? "file"
                                       : function.starts_with("MPI_Win_") ? "window"
                                                                          : "communicator",
                                       count_of(std::uint32_t(operation.members), "rank"));
        const LocatedState& state = state_in(call.rank);
        for (std::size_t origin = 0; const CommunicatorState& communicator : state.communicators) {
            if (communicator.made_by.empty()) continue;
            if (communicator.identity == operation.communicator && origin < state.origins.size()) {
                const Frame& frame = analysis_.symbols.locations[state.origins[origin]].frames.front();
                const std::string source = short_source(analysis_.symbols, frame.file, frame.line);
                return name + " from " + communicator.made_by + (source.empty() ? "" : " at " + source);
            }
            ++origin;
        }
        return name;
    }

private:
    using FrameKey = std::tuple<FunctionId, SourceFileId, std::uint32_t>;
    using ThreadKey = std::tuple<ThreadActivity, std::string, std::vector<FrameKey>>;

    /// The last sample of a running thread may lie in a call that has returned since, or that was not timed.
    void fold_mpi(ThreadSnapshot& thread, std::span<const LocationId>& stack) const {
        for (std::size_t depth = stack.size(); thread.call.empty() && depth > 0; --depth) {
            const FunctionId function = analysis_.symbols.locations[stack[depth - 1]].frames.back().function;
            if (analysis_.summary.roles[function] != Role::mpi_call) continue;
            thread.activity = ThreadActivity::mpi;
            thread.call = analysis_.symbols.functions[function].name;
            stack = stack.subspan(depth);
        }
    }

    /// Where in its innermost function a running thread happens to be does not set it apart.
    std::vector<ThreadKey> keys_of(const LocatedState& state) const {
        std::vector<ThreadKey> keys;
        for (std::size_t place = 0; place < state.threads.size(); ++place) {
            const ThreadSnapshot& thread = state.threads[place];
            std::vector<FrameKey> frames;
            for (const LocationId location : state.stacks[place]) {
                const std::span<const Frame> inlined = analysis_.symbols.locations[location].frames;
                if (frames.empty() && (thread.activity == ThreadActivity::computing ||
                                       thread.activity == ThreadActivity::running)) {
                    frames.emplace_back(inlined.back().function, SourceFileId{}, 0);
                    continue;
                }
                for (const Frame& frame : inlined)
                    frames.emplace_back(frame.function, frame.file, frame.line);
            }
            keys.emplace_back(thread.activity, thread.call, std::move(frames));
        }
        return keys;
    }

    std::string when(const StackGroup& group) const {
        if (std::ranges::any_of(group, [&](const RankWait* rank) { return !age_ns(rank); })) {
            return "seen " +
                   describe_times(group, [](const RankWait* rank) { return state_in(rank).running_ns; }) +
                   " after the start";
        }
        return "seen " +
               describe_times(group, [&](const RankWait* rank) { return age_ns(rank).value_or(0); }) +
               (group.front()->rank->ended_ns > 0 ? " before the end" : " ago");
    }

    std::string title(const StackGroup& group) const {
        RankGroup ranks;
        for (const RankWait* rank : group) ranks.add(*rank->rank);
        ThreadSnapshot thread = main_thread_of(group.front());
        if (std::ranges::any_of(
                group, [&](const RankWait* rank) { return main_thread_of(rank).file != thread.file; }))
            thread.file.clear();
        std::string activity = describe_activity(thread);
        if (thread.call_ns > 0) {
            activity += " for " + describe_times(group, [](const RankWait* rank) {
                            return main_thread_of(rank).call_ns;
                        });
        } else if (state_in(group.front()).is_finalized) {
            activity += ", after MPI_Finalize";
        }
        return fmt::format("{}: {} ({})", name_ranks(ranks.ranks, ranks.hosts), activity, when(group));
    }

    std::string describe_operation(const OpenCall& call) const {
        const auto not_there = [&] {
            return call.awaited ? ", without " + name_ranks_once(call.awaited) : "";
        };
        if (call.thread->call == "MPI_Finalize") return call.awaited ? "finalizing" + not_there() : "";
        if (call.operation == nullptr || call.operation->need == Need::unknown) return "";
        const OpenOperation& operation = *call.operation;
        const std::string peer = operation.peer >= 0 ? "rank " + std::to_string(operation.peer)
                                 : operation.peer == OpenOperation::any ? "any rank"
                                                                        : "an unknown rank";
        if (operation.need >= Need::all_members) {
            return fmt::format("collective number {} on {}{}{}", operation.number, communicator_name(call),
                               operation.peer >= 0 ? ", with the root " + peer : "", not_there());
        }
        return fmt::format(
            "{} {}, {}, on {}", operation.need == Need::receiver ? "sending to" : "receiving from", peer,
            operation.tag == OpenOperation::any ? "any tag" : "tag " + std::to_string(operation.tag),
            communicator_name(call));
    }

    /// Thousands of ranks may share a list of thousands.
    const std::string& name_ranks_once(const RankList& list) const {
        const auto [known, is_new] = list_names_.try_emplace(list);
        if (is_new) known->second = name_ranks(*list);
        return known->second;
    }

    /// A line for each operation, with the ranks that have it. Those that hold a rank up come first.
    std::vector<Block> call_notes(const StackGroup& group) const {
        std::map<std::string, std::size_t> places;
        std::vector<std::tuple<bool, std::string, std::vector<RankNumber>>> lines;
        for (const RankWait* rank : group) {
            const bool is_held_up = rank->waits_for_ranks();
            for (const OpenCall& call : open_calls(rank)) {
                std::string text = describe_operation(call);
                if (text.empty()) continue;
                if (!call.awaited && is_held_up) text += " (perhaps complete)";
                if (call.thread != &main_thread_of(rank)) text += ", in another thread";
                const auto [known, is_new] = places.try_emplace(text, lines.size());
                if (is_new) lines.emplace_back(!call.awaited, text, std::vector<RankNumber>{});
                std::get<2>(lines[known->second]).push_back(rank->rank->number);
            }
        }
        std::ranges::stable_sort(lines, {}, [](const auto& line) { return std::get<0>(line); });
        std::vector<Block> notes;
        for (const auto& [has_ended, text, ranks] :
             first_rows(lines, analysis_.view.verbose ? 0 : limits_.details))
            notes.emplace_back(Note{(group.size() == 1 ? "" : name_ranks(ranks) + ": ") + text});
        if (const std::size_t rest = lines.size() - notes.size(); rest > 0)
            notes.emplace_back(Note{"and " + count_of(rest, "more operation") + "; --verbose shows all"});
        return notes;
    }

    const Analysis& analysis_;
    std::optional<std::int64_t> now_ns_;
    StackLimits limits_;
    Standstill standstill_ =
        now_ns_ || has_snapshots(analysis_.profile) ? find_standstill(analysis_.profile.ranks) : Standstill{};
    mutable std::map<RankList, std::string> list_names_;
};

using SharedView = std::shared_ptr<const StackView>;

std::vector<RankNumber> numbers_of(const StackGroup& group) {
    std::vector<RankNumber> numbers;
    for (const RankWait* rank : group) numbers.push_back(rank->rank->number);
    return numbers;
}

/// A receive from any rank does not wait for its own rank.
std::vector<RankNumber> awaited_by(const StackGroup& group) {
    const std::vector<RankList> lists = group.front()->awaited_lists();
    std::vector<RankNumber> awaited = ranks_on(lists);
    if (group.size() == 1 && awaited.size() > 1) std::erase(awaited, group.front()->rank->number);
    return awaited;
}

DataTable stacks_for_programs(const Analysis& analysis, const SharedView& view) {
    TableOf<StackGroup> table{"stacks", view->groups(true)};
    table.widget = Widget::hidden;
    table.add({"ranks", "", Unit::ranks}, numbers_of);
    table.add({"activity"}, [](const StackGroup& group) {
        return activity_keys.at(static_cast<std::size_t>(main_thread_of(group.front()).activity));
    });
    table.add({"call"}, [](const StackGroup& group) { return or_null(main_thread_of(group.front()).call); });
    table.add({"file"}, [](const StackGroup& group) { return or_null(main_thread_of(group.front()).file); });
    table.add({"waits_for", "", Unit::ranks}, awaited_by);
    table.add({"frames", "", Unit::nested}, [&](const StackGroup& group) {
        return stack_json(analysis, state_in(group.front()).stacks.front());
    });
    table.add({"age_ns", "", Unit::nanoseconds}, [view](const StackGroup& group) {
        return view->age_ns(
            std::ranges::max(group, {}, [&](const RankWait* rank) { return view->age_ns(rank); }));
    });
    return table;
}

DataTable calls_for_programs(const Analysis& analysis, const SharedView& view) {
    std::vector<OpenCall> calls;
    for (const RankWait& rank : view->waits().ranks) {
        if (rank.state && analysis.view.ranks.contains(rank.rank->number))
            std::ranges::move(open_calls(&rank), std::back_inserter(calls));
    }
    TableOf<OpenCall> table{"open_calls", std::move(calls)};
    const auto add_known = [&](const Column& column, auto get) {
        table.add(column, [get](const OpenCall& call) { return call.operation ? Json(get(call)) : Json(); });
    };
    const auto number_or_any = [](std::int32_t number) {
        return number >= 0 ? Json(number) : number == OpenOperation::any ? Json("any") : Json();
    };
    table.widget = Widget::hidden;
    table.add({"rank", "", Unit::rank}, [](const OpenCall& call) { return call.rank->rank->number; });
    table.add({"main_thread"},
              [](const OpenCall& call) { return call.thread == &main_thread_of(call.rank); });
    table.add({"call"}, [](const OpenCall& call) { return call.thread->call; });
    table.add({"polling"}, [](const OpenCall& call) { return call.thread->is_polling; });
    add_known({"operation"}, [](const OpenCall& call) {
        return need_keys.at(static_cast<std::size_t>(call.operation->need));
    });
    add_known({"peer"}, [=](const OpenCall& call) { return number_or_any(call.operation->peer); });
    add_known({"tag"}, [=](const OpenCall& call) {
        const Need need = call.operation->need;
        return need == Need::sender || need == Need::receiver ? number_or_any(call.operation->tag) : Json();
    });
    add_known({"communicator"}, [view](const OpenCall& call) { return view->communicator_name(call); });
    table.add({"wall_ns", "", Unit::nanoseconds},
              [](const OpenCall& call) { return unless_zero(call.thread->call_ns); });
    return table;
}

DataTable stacks_for_people(const SharedView& view) {
    TableOf<StackGroup> table{"", view->groups(false)};
    table.entry = table.of_row([view](const StackGroup& group) { return view->entry(group); });
    table.usual_rows = view->limits().groups;
    table.noun = "stack";
    return table;
}

Section make_stack_section(const Analysis& analysis, const SharedView& view, bool is_for_people) {
    const Standstill& standstill = view->waits();
    HangVerdict verdict = judge_standstill(analysis, standstill);
    Section section{.key = "standstill",
                    .title = "Where the ranks stand",
                    .opens_report = verdict.finding || !verdict.note.empty(),
                    .blocks = {stacks_for_programs(analysis, view), calls_for_programs(analysis, view)}};
    section.fields = {{"deadlock", standstill.deadlock.empty() ? Json() : Json(standstill.deadlock)},
                      {"awaited_ranks", standstill.awaited}};
    if (!verdict.note.empty()) section.blocks.emplace_back(Note{verdict.note});
    if (verdict.finding || is_for_people) {
        DataTable stacks = stacks_for_people(view);
        stacks.caption = is_job_over(analysis.profile) ? "Where the ranks stood last" : section.title;
        section.blocks.emplace_back(std::move(stacks));
    }
    if (verdict.finding) section.findings.push_back(std::move(*verdict.finding));
    return section;
}

void add_notes_on_absent_ranks(const Analysis& analysis, const Standstill& standstill, Section& section) {
    RankGroup ended;
    RankGroup unseen;
    for (const RankWait& rank : standstill.ranks) {
        if (!rank.state && analysis.view.ranks.contains(rank.rank->number))
            (rank.rank->wall_ns ? ended : unseen).add(*rank.rank);
    }
    if (!ended.ranks.empty()) {
        section.blocks.emplace_back(Note{
            name_ranks(ended.ranks, ended.hosts) +
            (ended.ranks.size() == 1 ? " has ended, and has" : " have ended, and have") + " left no stack"});
    }
    if (unseen.ranks.empty()) return;
    section.warnings.push_back(
        {.what = "there is no stack of " + name_ranks(unseen.ranks),
         .cause =
             "a rank has none in its first seconds, where its host does not share the run directory, where "
             "--ranks has left it out, and under a tool that takes no samples",
         .remedy =
             "try again in a moment. To reach such hosts, add --launcher=job, or from outside a Slurm job "
             "--launcher='srun --jobid=ID'. With --hang-timeout, ranks that --ranks leaves out have stacks too"});
}

}  // namespace

/// After a crash, what the other ranks did is in the way. The stacks need a view of functions, like the
/// summary.
Section stack_section(const Analysis& analysis) {
    const std::vector<Failure> failures = find_failures(analysis.profile).failures;
    const bool is_for_people =
        (failures.empty() || looks_stopped(failures.front())) && analysis.view.shows(Grouping::function);
    return make_stack_section(analysis, std::make_shared<StackView>(analysis, std::nullopt), is_for_people);
}

Report stack_report(std::shared_ptr<const NamedMeasurements> job, const View& view, std::int64_t now_ns) {
    const std::shared_ptr<const Analysis> analysis{new Analysis{std::move(job), view}};
    const auto stacks = std::make_shared<StackView>(*analysis, now_ns);
    Report report = empty_report(analysis);
    report.title = shell_line(analysis->profile.job.command);
    report.subtitle.clear();
    report.sections = {crash_section(*analysis), make_stack_section(*analysis, stacks, true)};
    add_notes_on_absent_ranks(*analysis, stacks->waits(), report.sections.back());
    report.sections.back().fields["idle_ns"] = or_null(stacks->waits().idle_ns);
    return report;
}

}  // namespace mpiprof
