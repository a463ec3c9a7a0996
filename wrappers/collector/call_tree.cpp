#include "wrappers/collector/call_tree.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_map>

namespace mpiprof {
namespace {

/// A slice that still gets samples has more room, so that a new phase can gain weight in it.
constexpr std::size_t open_slice_factor = 8;

/// Thread and state decide first. Then come the costs of one function under one path, by their places.
std::pair<std::uint64_t, CodePlace> function_key(const PathCost& cost) {
    return {std::uint64_t{cost.thread} << 40 | static_cast<std::uint64_t>(cost.state) << 32 | cost.caller,
            cost.function};
}

bool comes_before(const PathCost& one, const PathCost& other) {
    if (one.thread != other.thread) return one.thread < other.thread;
    if (one.state != other.state) return one.state < other.state;
    if (one.caller != other.caller) return one.caller < other.caller;
    return one.function != other.function ? one.function < other.function : one.place < other.place;
}

/// Adds each cost to the one before it, where `joins` says so.
void join_neighbours(PathCosts& costs, const auto& joins) {
    std::size_t kept = 0;
    for (const PathCost& cost : costs) {
        if (kept != 0 && joins(costs[kept - 1], cost)) {
            costs[kept - 1].ns += cost.ns;
            costs[kept - 1].samples += cost.samples;
        } else {
            costs[kept++] = cost;
        }
    }
    costs.resize(kept);
}

/// New samples are simply appended, so the first part is mostly in order already.
void add_up_equals(PathCosts& costs) {
    const auto unsorted = std::is_sorted_until(costs.begin(), costs.end(), comes_before);
    std::sort(unsorted, costs.end(), comes_before);
    std::inplace_merge(costs.begin(), unsorted, costs.end(), comes_before);
    join_neighbours(costs,
                    [](const PathCost& one, const PathCost& next) { return !comes_before(one, next); });
}

void join_instructions(PathCosts& costs, std::int64_t light_ns, std::minstd_rand& random) {
    join_neighbours(costs, [&](PathCost& one, const PathCost& next) {
        if (one.ns > light_ns || next.ns > light_ns || function_key(one) != function_key(next)) return false;
        if (std::uniform_int_distribution<std::int64_t>{1, one.ns + next.ns}(random) > one.ns)
            one.place = next.place;
        return true;
    });
}

void mark_rare_functions(PathCosts& costs, std::int64_t rare_ns) {
    std::unordered_map<CodePlace, std::int64_t> function_ns;
    for (const PathCost& cost : costs) function_ns[cost.function] += cost.ns;
    for (PathCost& cost : costs) {
        if (function_ns[cost.function] <= rare_ns) cost.function = cost.place = marks::rare_code;
    }
}

std::int64_t median_ns(const PathCosts& costs) {
    std::vector<std::int64_t> all;
    all.reserve(costs.size());
    for (const PathCost& cost : costs) all.push_back(cost.ns);
    const auto middle = all.begin() + std::ssize(all) / 2;
    std::nth_element(all.begin(), middle, all.end());
    return *middle;
}

/// Keeps only the outermost call from each place, so every function stays on the stack. Otherwise each sample
/// of a recursion may bring a long path of its own.
std::vector<CodePlace> without_recursion(std::span<const CodePlace> callers) {
    std::vector<CodePlace> kept;
    for (auto place = callers.rbegin(); place != callers.rend(); ++place) {
        if (std::find(kept.begin(), kept.end(), *place) == kept.end()) {
            kept.push_back(*place);
        } else if (kept.back() != marks::calls_left_out) {
            kept.push_back(marks::calls_left_out);
        }
    }
    std::reverse(kept.begin(), kept.end());
    return kept;
}

}  // namespace

void CallTree::add(const PathSample& sample, std::string_view thread_name) {
    if (sample.ns <= 0) return;
    const std::uint16_t thread = number_of(sample.thread);
    if (!thread_name.empty()) profile_.threads[thread].name = thread_name;
    thread_ns_[thread] += sample.ns;
    const std::uint16_t main = profile_.main_thread;
    if (may_be_main(sample.thread) && (main == 0 || thread_ns_[thread] > thread_ns_[main]))
        profile_.main_thread = thread;

    const CodePlace place = sample.stack.empty() ? marks::unknown_code : sample.stack.front();
    const auto callers = std::span{sample.stack}.subspan(sample.stack.empty() ? 0 : 1);
    const PathCost cost{.thread = thread,
                        .state = sample.state,
                        .caller = has_been_full_ ? path_to(without_recursion(callers)) : path_to(callers),
                        .function = sample.function != 0 ? sample.function : place,
                        .place = place,
                        .ns = sample.ns,
                        .samples = 1};
    profile_.costs.push_back(cost);
    add_to_slice(sample.moment, cost);
    if (entries() >= limits_.entries) make_room();
}

void CallTree::set_main_thread(ThreadId thread) {
    const std::uint16_t number = number_of(thread);
    profile_.main_thread = number;
    knows_main_thread_ = true;
}

bool CallTree::may_be_main(ThreadId thread) const {
    const SampledThread& main = profile_.threads[profile_.main_thread];
    return knows_main_thread_ ? thread == ThreadId{main.pid, main.tid} : thread.pid == thread.tid;
}

void CallTree::save(Record& measured, std::int64_t period_ns) {
    add_up_equals(profile_.costs);
    shrink_ended_slices();
    PathSlices slices{slices_.start_ns(), slices_.slice_ns()};
    for (Slice& slice : slices_.values()) {
        add_up_equals(slice.costs);
        slices.costs.push_back(std::move(slice.costs));  // a copy would take much of the memory
    }
    add_call_paths(measured, profile_, slices, period_ns);
    for (std::size_t slice = 0; slice < slices.costs.size(); ++slice)
        slices_.values()[slice].costs = std::move(slices.costs[slice]);
}

std::uint16_t CallTree::number_of(ThreadId thread) {
    if (const auto known = thread_numbers_.find(thread); known != thread_numbers_.end()) return known->second;
    if (profile_.threads.size() >= limits_.threads) join_light_threads();
    const auto number = static_cast<std::uint16_t>(profile_.threads.size());
    profile_.threads.push_back({thread.pid, thread.tid});
    thread_ns_.push_back(0);
    return thread_numbers_[thread] = number;
}

/// The lighter half is no longer told apart.
void CallTree::join_light_threads() {
    std::vector<std::uint16_t> kept(profile_.threads.size() - 1);
    std::iota(kept.begin(), kept.end(), 1);
    const auto weight = [this](std::uint16_t thread) {
        return std::tuple{thread == profile_.main_thread, thread_ns_[thread], thread};
    };
    std::ranges::sort(kept, std::greater{}, weight);
    kept.resize(kept.size() / 2);

    const std::vector<SampledThread> threads = std::exchange(profile_.threads, {{}});
    const std::vector<std::int64_t> thread_ns = std::exchange(thread_ns_, {0});
    thread_numbers_.clear();
    std::vector<std::uint16_t> numbers(threads.size());
    for (const std::uint16_t old : kept) {
        numbers[old] = static_cast<std::uint16_t>(profile_.threads.size());
        thread_numbers_[{threads[old].pid, threads[old].tid}] = numbers[old];
        profile_.threads.push_back(threads[old]);
        thread_ns_.push_back(thread_ns[old]);
    }
    profile_.main_thread = numbers[profile_.main_thread];
    for_each_cost([&](PathCost& cost) { cost.thread = numbers[cost.thread]; });
}

std::uint32_t CallTree::callee(std::uint32_t caller, CodePlace place) {
    for (std::uint32_t call = links_[caller].first_callee; call != 0; call = links_[call].next_sibling) {
        if (profile_.calls[call].place == place) return call;
    }
    const auto call = static_cast<std::uint32_t>(links_.size());
    profile_.calls.push_back({caller, place});
    links_.push_back({.next_sibling = links_[caller].first_callee, .depth = links_[caller].depth + 1});
    return links_[caller].first_callee = call;
}

std::uint32_t CallTree::path_to(std::span<const CodePlace> callers) {
    std::uint32_t call = 0;
    for (std::size_t left = callers.size(); left > 0; --left) call = callee(call, callers[left - 1]);
    return call;
}

std::vector<bool> CallTree::calls_under(const PathCosts& costs) const {
    std::vector<bool> used(profile_.calls.size());
    used[0] = true;
    for (const PathCost& cost : costs) {
        for (std::uint32_t call = cost.caller; !used[call]; call = profile_.calls[call].caller)
            used[call] = true;
    }
    return used;
}

/// A slice may still have costs below a call that goes. They get a mark below the nearest that stays.
void CallTree::drop_calls(const std::vector<bool>& kept) {
    const std::vector<PathCall> calls = std::exchange(profile_.calls, {{}});
    links_.assign(1, {});
    std::vector<std::uint32_t> numbers(calls.size());
    for (std::size_t call = 1; call < calls.size(); ++call) {
        const std::uint32_t caller = numbers[calls[call].caller];
        numbers[call] = kept[call] ? callee(caller, calls[call].place) : caller;
    }
    const std::size_t needed = profile_.calls.size();
    for_each_cost([&](PathCost& cost) {
        const std::uint32_t nearest = numbers[cost.caller];
        const bool needs_mark = !kept[cost.caller] && profile_.calls[nearest].place != marks::calls_left_out;
        cost.caller = needs_mark ? callee(nearest, marks::calls_left_out) : nearest;
    });
    marks_of_slices_ = profile_.calls.size() - needed;
}

void CallTree::add_to_slice(Moment moment, const PathCost& cost) {
    const std::pair before{slices_.values().size(), slices_.slice_ns()};
    PathCosts& costs = slices_.at(moment).costs;
    costs.push_back(cost);
    const std::size_t most = open_slice_factor * limits_.slice_entries;
    if (costs.size() >= 2 * most) shrink_slice(costs, most);
    if (before != std::pair{slices_.values().size(), slices_.slice_ns()}) shrink_ended_slices();
}

void CallTree::shrink_ended_slices() {
    std::vector<Slice>& slices = slices_.values();
    for (std::size_t slice = 0; slice + 1 < slices.size(); ++slice) {
        if (slices[slice].costs.size() <= limits_.slice_entries) continue;
        shrink_slice(slices[slice].costs, limits_.slice_entries);
        slices[slice].costs.shrink_to_fit();
    }
}

/// A slice is too small to tell many threads apart.
void CallTree::shrink_slice(PathCosts& costs, std::size_t most) {
    add_up_equals(costs);
    if (costs.size() <= most) return;
    std::size_t threads = 1;
    for (std::size_t next = 1; next < costs.size(); ++next)
        threads += costs[next].thread != costs[next - 1].thread ? 1U : 0U;
    if (threads > most / 16) {
        for (PathCost& cost : costs) cost.thread = cost.thread == profile_.main_thread ? cost.thread : 0;
    }
    coarsen(costs, [&] { return costs.size() <= most; });
}

/// It always leaves an eighth free, so the work is rare.
void CallTree::make_room() {
    PathCosts& costs = profile_.costs;
    add_up_equals(costs);
    if (entries() <= limits_.entries / 8 * 7) return;
    has_been_full_ = true;
    coarsen(costs, [&] {
        const std::vector<bool> used = calls_under(costs);
        const auto calls = static_cast<std::size_t>(std::count(used.begin(), used.end(), true));
        return costs.size() + calls <= limits_.entries / 4 * 3;
    });
    drop_calls(calls_under(costs));
}

/// In the end one cost is left for each thread and state, and that always fits.
void CallTree::coarsen(PathCosts& costs, const std::function<bool()>& fits) {
    add_up_equals(costs);
    std::uint32_t depth = 64;
    for (std::int64_t light_ns = median_ns(costs); !fits(); light_ns += light_ns / 2 + 1) {
        join_instructions(costs, light_ns, random_);
        if (fits()) return;
        leave_out_calls(costs, light_ns, depth);
        mark_rare_functions(costs, light_ns / 8);
        add_up_equals(costs);
        depth = depth * 3 / 4;
    }
}

void CallTree::leave_out_calls(PathCosts& costs, std::int64_t light_ns, std::uint32_t depth) {
    for (PathCost& cost : costs) {
        if (cost.ns > light_ns || links_[cost.caller].depth <= depth) continue;
        std::uint32_t call = cost.caller;
        while (links_[call].depth > depth) call = profile_.calls[call].caller;
        const bool is_mark = profile_.calls[call].place == marks::calls_left_out;
        cost.caller = is_mark ? call : callee(call, marks::calls_left_out);
    }
}

void CallTree::for_each_cost(const std::function<void(PathCost&)>& visit) {
    std::ranges::for_each(profile_.costs, visit);
    for (Slice& slice : slices_.values()) std::ranges::for_each(slice.costs, visit);
}

}  // namespace mpiprof
