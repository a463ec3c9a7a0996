#include "resolver/analysis/waits/extra_time.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// So many standard deviations are no chance.
constexpr double least_deviations = 3;

/// Of the whole difference, for a function to be named.
constexpr double least_named_share = 0.1;

/// Of a function's difference, for its callees to be named in its place.
constexpr double least_callee_share = 0.6;

/// So many ranks, evenly spread, stand for a larger group.
constexpr std::size_t most_compared_ranks = 24;

/// libc has many spellings for each, such as __GI___libc_write and pwrite64.
bool names_file_call(std::string_view function) {
    constexpr std::array words{"write", "read", "sync", "open", "close", "link", "seek", "_IO_"};
    return function.find("thread") == std::string_view::npos &&
           std::ranges::any_of(
               words, [&](const char* word) { return function.find(word) != std::string_view::npos; });
}

}  // namespace

void ComparedTime::operator+=(const ComparedTime& more) {
    late += more.late;
    others += more.others;
    variance += more.variance;
}

bool measures_work(const Metric& metric) {
    // perf's events may come with a unit and modifiers, as in cpu_core/cycles/u.
    constexpr std::array<std::string_view, 4> events{"cycles", "cpu-cycles", "ref-cycles", "instructions"};
    const std::vector<std::string_view> parts = split(split(metric.name, ':').front(), '/');
    return metric.unit == "ns" || metric.unit == "samples" || metric.unit == "instructions" ||
           std::ranges::count(events, parts[parts.size() > 1 ? 1 : 0]) != 0;
}

/// Goes down the calls for as long as a few callees hold most of the difference.
class FunctionPaths::Explanation {
public:
    Explanation(const FunctionPaths& paths, const ComparedPaths& compared) : paths_{paths} {
        for (const auto& [path, time] : compared) nodes_[path].self = nodes_[path].total = time;
        nodes_.try_emplace(root);
        // A caller has a lower id than its callees.
        for (auto node = std::prev(nodes_.end()); node->first != root; --node) {
            Node& caller = nodes_[paths[node->first].caller];
            caller.total += node->second.total;
            caller.callees.push_back(node->first);
        }
        whole_ = nodes_[root].total.extra();
    }

    std::vector<ExtraFunction> functions() && {
        if (whole_ > 0) descend(root, {});
        double sum = 0;
        for (const auto& [function, time] : named_) sum += time.extra();
        std::vector<ExtraFunction> functions;
        for (const auto& [function, time] : named_) {
            // Time that the others spent elsewhere can make the parts exceed the whole.
            functions.push_back({function, time.extra() / std::max(sum, whole_), time.is_distinct()});
        }
        std::ranges::stable_sort(functions, std::greater{}, &ExtraFunction::share);
        return functions;
    }

private:
    struct Node {
        ComparedTime self;
        ComparedTime total;
        std::vector<FunctionPathId> callees;
    };

    bool stands_out(const ComparedTime& time) const {
        return time.extra() >= least_named_share * whole_ &&
               time.extra() > least_deviations * std::sqrt(time.variance);
    }

    /// libc and libm work for their caller, and a name in brackets is no code.
    bool is_users_code(FunctionId id) const {
        if (!id || paths_.roles_[id] != Role::program) return false;
        const Function& function = paths_.symbols_.functions[id];
        const std::string_view file = base_name(paths_.profile_.modules[function.module].path);
        return !function.name.starts_with('[') && function.name != "_start" && !file.starts_with("libm.so") &&
               !file.starts_with("libm-2.");
    }

    /// `owner` is the innermost function of the user's above this path.
    void descend(FunctionPathId path, FunctionId owner) {
        const Node& node = nodes_[path];
        const FunctionId function = paths_[path].function;
        const bool is_outermost = !owner && node.total.late >= 0.99 * nodes_[root].total.late;
        if (is_users_code(function)) owner = function;

        std::vector<FunctionPathId> large;
        double in_large = 0;
        for (const FunctionPathId callee : node.callees) {
            if (!stands_out(nodes_[callee].total)) continue;
            large.push_back(callee);
            in_large += nodes_[callee].total.extra();
        }
        // That the time is somewhere under main would tell nothing.
        const bool goes_on = !owner || is_outermost || in_large >= least_callee_share * node.total.extra();
        const ComparedTime& own = goes_on ? node.self : node.total;
        if (owner && stands_out(own)) named_[owner] += own;
        if (!goes_on) return;
        for (const FunctionPathId callee : large) descend(callee, owner);
    }

    const FunctionPaths& paths_;
    std::map<FunctionPathId, Node> nodes_;
    double whole_ = 0;
    std::map<FunctionId, ComparedTime> named_;
};

FunctionPaths::FunctionPaths(const Profile& profile, const Symbols& symbols, const Roles& roles)
    : profile_{profile}, symbols_{symbols}, roles_{roles} {
    paths_.add({});
}

FunctionPathId FunctionPaths::extend(FunctionPathId caller, LocationId location) {
    if (!location || paths_[caller].is_in_mpi) return caller;
    const FunctionId function = symbols_.locations[location].frames.back().function;
    const auto [entry, is_new] = callees_.try_emplace(std::uint64_t{caller.index} << 32 | function.index);
    if (!is_new) return entry->second;
    const Role role = roles_[function];
    const bool is_file_call = role == Role::system && (paths_[caller].is_file_call ||
                                                       names_file_call(symbols_.functions[function].name));
    return entry->second = paths_.add(
               {caller, function, role == Role::mpi_call || role == Role::mpi_inside, is_file_call});
}

FunctionPathId FunctionPaths::path_of(StackId stack) {
    std::vector<StackId> unknown;
    for (; stack && !of_stacks_.contains(stack.index); stack = profile_.stacks[stack].caller)
        unknown.push_back(stack);
    FunctionPathId path = stack ? of_stacks_[stack.index] : root;
    for (auto frame = unknown.rbegin(); frame != unknown.rend(); ++frame)
        path = of_stacks_[frame->index] = extend(path, profile_.stacks[*frame].location);
    return path;
}

std::vector<ExtraFunction> FunctionPaths::explain(const ComparedPaths& compared) const {
    return Explanation{*this, compared}.functions();
}

void FunctionPaths::add_profiles(std::span<const RankId> ranks, double ComparedTime::*side,
                                 ComparedPaths& compared) {
    const auto work = std::ranges::find_if(profile_.metrics, measures_work);
    if (work == profile_.metrics.end()) return;
    const MetricId metric{static_cast<std::uint32_t>(work - profile_.metrics.begin())};
    const std::size_t count = std::min(ranks.size(), most_compared_ranks);
    for (std::size_t chosen = 0; chosen < count; ++chosen) {
        for (const Stream& stream : profile_.costs.get(ranks[chosen * ranks.size() / count])) {
            for (const StackCost& entry : stream.stacks) {
                if (entry.metric != metric) continue;
                const FunctionPathId path = path_of(entry.stack);
                if (paths_[path].is_in_mpi || paths_[path].is_file_call) continue;
                const double mean = static_cast<double>(entry.cost) / static_cast<double>(count);
                ComparedTime& time = compared[path];
                time.*side += mean;
                if (work->sampled && entry.samples != 0)
                    time.variance += mean * mean / static_cast<double>(entry.samples);
            }
        }
    }
}

std::vector<ExtraFunction> FunctionPaths::compare_ranks(std::span<const RankId> late,
                                                        std::span<const RankId> others) {
    ComparedPaths compared;
    add_profiles(late, &ComparedTime::late, compared);
    add_profiles(others, &ComparedTime::others, compared);
    return explain(compared);
}

}  // namespace mpiprof
