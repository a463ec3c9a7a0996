#include "resolver/analysis/mpi/message_callers.hpp"

#include <algorithm>
#include <set>

#include "resolver/import/run/mpi_kinds.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Libraries whose users do not write, and cannot change, the calls of MPI in them.
constexpr std::array<std::string_view, 11> wrapper_libraries{
    "libPstream",   "libpetsc", "libslepc", "libboost_mpi", "libscalapack",  "libblacs",
    "libmkl_blacs", "libHYPRE", "libhdf5",  "libpnetcdf",   "libteuchoscomm"};

/// Templates lie in whichever module uses them.
constexpr std::array<std::string_view, 12> wrapper_functions{
    "Foam::reduce",    "Foam::returnReduce", "Foam::allReduce", "Foam::sumReduce",
    "Foam::gSum",      "Foam::Pstream",      "Foam::UPstream",  "Foam::UIPstream",
    "Foam::UOPstream", "boost::mpi::",       "Teuchos::",       "MPI::"};

/// A wrapper spends at least this much of its cost in MPI.
constexpr double least_mpi_share = 0.9;

bool is_known_wrapper(const Analysis& analysis, const Function& function) {
    const std::string_view library = base_name(analysis.profile.modules[function.module].path);
    // A template's name begins with its return type, and its arguments may name anything.
    const std::string_view name = function.name;
    const auto is_named = [&](std::string_view wrapper) {
        const std::size_t place = name.find(wrapper);
        const std::string_view before = name.substr(0, place);
        return place != std::string_view::npos && (place == 0 || before.ends_with(' ')) &&
               before.find('(') == std::string_view::npos &&
               std::ranges::count(before, '<') == std::ranges::count(before, '>');
    };
    return std::ranges::any_of(wrapper_libraries,
                               [&](std::string_view stem) { return library.starts_with(stem); }) ||
           std::ranges::any_of(wrapper_functions, is_named);
}

auto line_of(const Frame& frame) {
    return std::tuple{frame.function, frame.file, frame.line};
}

/// The samples of one stack under its outermost MPI call.
struct CallPath {
    FunctionId call;
    std::vector<Frame> frames;  ///< from the call site outwards, with the inlined ones
    Cost cost = 0;
};

std::vector<Frame> frames_above(const Analysis& analysis, StackId call) {
    std::vector<Frame> frames;
    const Table<StackNode>& stacks = analysis.profile.stacks;
    for (StackId id = stacks[call].caller; id && stacks[id].location; id = stacks[id].caller)
        std::ranges::copy(analysis.symbols.locations[stacks[id].location].frames, std::back_inserter(frames));
    return frames;
}

std::vector<CallPath> call_paths_of(const Analysis& analysis) {
    const auto function_at = [&](StackId id) {
        const LocationId location = analysis.profile.stacks[id].location;
        return location ? analysis.symbols.locations[location].frames.back().function : FunctionId{};
    };
    Table<StackNode, StackId> outermost_calls;
    std::map<StackId, Cost> costs;
    for (const StackId id : analysis.summary.stack_costs.ids()) {
        const StackId caller = analysis.profile.stacks[id].caller;
        StackId call = caller ? outermost_calls[caller] : StackId{};
        if (!call && function_at(id) && analysis.summary.roles[function_at(id)] == Role::mpi_call) call = id;
        outermost_calls.add(call);
        if (call && analysis.summary.stack_costs[id] > 0) costs[call] += analysis.summary.stack_costs[id];
    }
    std::vector<CallPath> paths;
    for (const auto& [call, cost] : costs) {
        std::vector<Frame> frames = frames_above(analysis, call);
        if (!frames.empty()) paths.push_back({function_at(call), std::move(frames), cost});
    }
    return paths;
}

class WrapperFinder {
public:
    WrapperFinder(const Analysis& analysis, const std::vector<CallPath>& paths) : analysis_{analysis} {
        for (const CallPath& path : paths) add(path);
        for (const FunctionCost& row : analysis.summary.functions) {
            const auto found = functions_.find(row.function);
            if (found != functions_.end()) found->second.total = row.total.value_or(0);
        }
    }

    /// The place of the first frame that is in no wrapper; 0 where there is none.
    std::size_t first_outside(const std::vector<Frame>& frames) const {
        std::size_t outside = 0;
        for (std::size_t place = 0; place + 1 < frames.size(); ++place) {
            const FunctionId function = frames[place].function;
            const Use& use = functions_.at(function);
            const bool is_thin =
                static_cast<double>(use.in_mpi) >= least_mpi_share * static_cast<double>(use.total);
            if (!use.is_known && !is_thin) break;
            // A thin function with one caller is passed only on the way to a wrapper.
            if (use.is_known || use.callers.size() > 1) outside = place + 1;
        }
        return analysis_.summary.roles[frames[outside].function] == Role::program ? outside : 0;
    }

private:
    struct Use {
        bool is_known = false;
        Cost in_mpi = 0;
        Cost total = 0;  ///< 0 for one that is inlined
        const CallPath* last_path = nullptr;
        std::set<decltype(line_of({}))> callers;
    };

    void add(const CallPath& path) {
        for (std::size_t place = 0; place < path.frames.size(); ++place) {
            const FunctionId function = path.frames[place].function;
            const auto [entry, is_new] = functions_.try_emplace(function);
            Use& use = entry->second;
            if (is_new) use.is_known = is_known_wrapper(analysis_, analysis_.symbols.functions[function]);
            if (std::exchange(use.last_path, &path) != &path) use.in_mpi += path.cost;
            if (place + 1 < path.frames.size()) use.callers.insert(line_of(path.frames[place + 1]));
        }
    }

    const Analysis& analysis_;
    std::map<FunctionId, Use> functions_;
};

void add_caller(std::vector<SiteCaller>& callers, const SiteCaller& more) {
    const auto found = std::ranges::find_if(callers, [&](const SiteCaller& known) {
        return line_of(known.caller) == line_of(more.caller) && known.through == more.through;
    });
    if (found == callers.end()) return callers.push_back(more);
    found->share += more.share;
}

/// Turns each caller's amount into its share.
void divide_by(SiteCallers& found, const std::map<CallSite, Cost>& totals) {
    for (auto& [site, callers] : found) {
        const auto total = static_cast<double>(std::max<Cost>(totals.at(site), 1));
        for (SiteCaller& caller : callers) caller.share = std::min(caller.share / total, 1.0);
        std::ranges::stable_sort(callers, std::greater{}, &SiteCaller::share);
    }
}

SiteCallers sampled_callers(const Analysis& analysis) {
    const std::vector<CallPath> paths = call_paths_of(analysis);
    const WrapperFinder wrappers{analysis, paths};
    SiteCallers found;
    std::map<CallSite, Cost> totals;
    for (const auto& [call, frames, cost] : paths) {
        const CallSite site{analysis.symbols.functions[call].name, frames.front()};
        totals[site] += cost;
        if (const std::size_t outside = wrappers.first_outside(frames); outside != 0)
            add_caller(found[site],
                       {frames[outside], frames[outside - 1].function, static_cast<double>(cost)});
    }
    divide_by(found, totals);
    return found;
}

SiteCallers script_callers(const Analysis& analysis) {
    const auto frame_at = [&](LocationId place) { return analysis.symbols.locations[place].frames.front(); };
    SiteCallers found;
    std::map<CallSite, Cost> totals;
    for (const RankCost& row : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        if (!rank.tallies.contains(script_caller_tallies.name)) continue;
        const std::vector<MpiTiming> timings = tallies_of(rank, mpi_tallies);
        for (const MpiTiming& timing : timings) {
            if (timing.call_site) totals[{timing.function, frame_at(timing.call_site)}] += timing.wall_ns;
        }
        for (const auto& [number, line, wall_ns] : tallies_of(rank, script_caller_tallies)) {
            if (number >= timings.size() || !timings[number].call_site || !line) continue;
            const Frame site = frame_at(timings[number].call_site);
            add_caller(found[{timings[number].function, site}],
                       {frame_at(line), site.function, static_cast<double>(wall_ns)});
        }
    }
    divide_by(found, totals);
    return found;
}

std::string describe_place(const Symbols& symbols, const Frame& frame) {
    const std::string source = short_source(symbols, frame.file, frame.line);
    return source.empty() ? "in " + symbols.functions[frame.function].name : "at " + source;
}

}  // namespace

SiteCallers find_site_callers(const Analysis& analysis) {
    SiteCallers found = script_callers(analysis);
    found.merge(sampled_callers(analysis));
    return found;
}

CallSite site_in_script(const Analysis& analysis, const CallSite& site) {
    const SiteCallers callers = script_callers(analysis);
    const auto found = callers.find(site);
    if (found == callers.end() || found->second.front().share <= 0.5) return site;
    return {site.call, found->second.front().caller};
}

std::string describe_site(const Symbols& symbols, const SiteCallers& callers, const CallSite& site) {
    if (!site.caller) return site.call;
    std::string own = site.call + ' ' + describe_place(symbols, *site.caller);
    const auto found = callers.find(site);
    if (found == callers.end()) return own;
    const SiteCaller& first = found->second.front();
    const char* const extent = first.share > 0.95 ? "" : first.share > 0.5 ? "mostly " : "most often ";
    return own + " (" + extent + "for the call " + describe_place(symbols, first.caller) + ')';
}

}  // namespace mpiprof
