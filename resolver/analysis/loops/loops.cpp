#include "resolver/analysis/loops/loops.hpp"

#include <algorithm>
#include <map>

#include "resolver/analysis/losses.hpp"
#include "resolver/import/run/patch_kinds.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

void count_operation(Loop& loop, const Operation& operation) {
    loop.flops += operation.flops;
    loop.vector_flops += operation.vector_bits > 0 ? operation.flops : 0;
    loop.vector_bits = std::max(loop.vector_bits, operation.vector_bits);
    loop.bytes_loaded += operation.bytes_loaded;
    loop.bytes_stored += operation.bytes_stored;
    loop.divisions += operation.divides ? 1 : 0;
    loop.square_roots += operation.takes_root ? 1 : 0;
    loop.calls += operation.flow == Flow::call ? 1 : 0;
    loop.spills += operation.on_stack ? 1 : 0;
}

/// The file of the loop's last branch, which is its `for` or `do`; inlined code comes from others.
void find_source_lines(Loop& loop) {
    for (const ListedInstruction& instruction : loop.body) {
        if (instruction.line != 0 &&
            (loop.file.empty() || (instruction.operation && instruction.operation->target))) {
            loop.file = instruction.file;
        }
    }
    for (const ListedInstruction& instruction : loop.body) {
        if (instruction.line == 0 || instruction.file != loop.file) continue;
        loop.first_line =
            loop.first_line == 0 ? instruction.line : std::min(loop.first_line, instruction.line);
        loop.last_line = std::max(loop.last_line, instruction.line);
    }
}

void follow_values(Loop& loop) {
    const std::vector<ListedInstruction> body = part_without_calls(loop.body, loop.header);
    const std::optional<LoopFlow> flow = follow_loop(body, loop.header);
    if (!flow) {
        loop.moving_bytes = loop.bytes_loaded + loop.bytes_stored;
        return;
    }
    loop.chain = flow->chain;
    loop.chases = flow->chases;
    std::int64_t largest = 0;
    bool is_followed = true;
    for (const MemoryAccess& access : flow->accesses) {
        using enum MemoryAccess::Pattern;
        const Operation operation = body[access.instruction].operation.value_or(Operation{});
        loop.moving_bytes += access.pattern != fixed ? operation.bytes_loaded + operation.bytes_stored : 0;
        loop.gathers += access.pattern == indirect ? 1 : 0;
        loop.has_variable_stride |= access.pattern == variable;
        is_followed &= access.pattern != unknown;
        largest = std::max(largest, std::abs(access.stride));
        if (access.wastes_lines)
            loop.wasteful_constant_stride =
                std::max(loop.wasteful_constant_stride.value_or(0), std::abs(access.stride));
    }
    if (is_followed) loop.constant_stride = largest;
}

/// Such a library has a kernel for each kind of processor, and most of them are built for older ones.
std::string tuned_library_of(const Module& module, const Function& function) {
    const std::string_view file = base_name(module.path);
    const bool is_tuned =
        starts_with_any(file, {"libfftw3", "libopenblas", "libscipy_openblas", "libmkl_", "libblis",
                               "libsci_", "libarmpl", "libamdlibm", "libsvml", "libm.so", "libm-", "libmvec",
                               "libc.so", "libc-", "_multiarray_umath"});
    const bool is_clone = function.symbol.ends_with(".default") ||
                          function.symbol.find(".arch_") != std::string::npos ||
                          function.symbol.find(".avx") != std::string::npos;
    return is_tuned ? std::string{file} : is_clone ? "a function with several versions" : "";
}

Loop describe_loop(const NaturalLoop& natural, const Listing& listing, const std::vector<Cost>& costs) {
    Loop loop{.architecture = listing.architecture,
              .header = listing.instructions[natural.header].range.begin,
              .branchy = natural.branchy};
    for (const std::size_t index : natural.body) {
        const ListedInstruction& instruction = loop.body.emplace_back(listing.instructions[index]);
        loop.cost += costs[index];
        loop.undecoded += instruction.operation ? 0 : 1;
        count_operation(loop, instruction.operation.value_or(Operation{}));
    }
    find_source_lines(loop);
    follow_values(loop);
    return loop;
}

/// The self cost of each instruction of each listing.
std::vector<std::vector<Cost>> instruction_costs(const Profile& profile, const Symbols& symbols,
                                                 const Summary& summary, MetricId metric,
                                                 std::span<const FunctionId> functions,
                                                 std::span<const Listing> listings) {
    Table<Location, Cost> at_location(profile.locations.size());
    for (const RankCost& rank : summary.ranks) {
        for (const auto costs = profile.costs.share(rank.rank); const Stream& stream : *costs) {
            for (const StackCost& entry : stream.stacks) {
                if (entry.metric == metric) at_location[profile.stacks[entry.stack].location] += entry.cost;
            }
        }
    }
    std::vector<std::vector<Cost>> costs;
    for (const Listing& listing : listings) costs.emplace_back(listing.instructions.size());
    for (const LocationId id : at_location.ids()) {
        if (at_location[id] == 0) continue;
        const auto& [address, frames] = symbols.locations[id];
        const auto which = static_cast<std::size_t>(std::ranges::find(functions, frames.back().function) -
                                                    functions.begin());
        if (!address || which == functions.size()) continue;
        if (const auto index = listings[which].find(*address)) costs[which][*index] += at_location[id];
    }
    return costs;
}

MetricId exact_instruction_count(const Profile& profile) {
    for (const MetricId id : profile.metrics.ids()) {
        if (!profile.metrics[id].sampled && profile.metrics[id].name == "Ir") return id;
    }
    return {};
}

/// The narrowest, since one binary must run on all.
std::optional<std::uint32_t> vector_bits_of_nodes(const Profile& profile, const Summary& summary) {
    std::optional<std::uint32_t> bits;
    for (const RankCost& row : summary.ranks) {
        const std::uint32_t own = profile.ranks[row.rank].vector_bits;
        if (own != 0) bits = std::min(own, bits.value_or(own));
    }
    return bits;
}

std::map<std::string, std::vector<TimedLoop>> timed_loops(const Analysis& analysis) {
    std::map<std::string, std::vector<TimedLoop>> by_key;
    for (const RankCost& row : analysis.summary.ranks) {
        for (const TimedLoop& loop : tallies_of(analysis.profile.ranks[row.rank], loop_tallies))
            by_key[loop.key].push_back(loop);
    }
    return by_key;
}

}  // namespace

std::optional<std::int64_t> Loop::stride_bytes() const {
    if (!has_variable_stride) return constant_stride;
    if (!measured || !measured->traced_stride) return std::nullopt;
    return std::max(constant_stride.value_or(0), measured->traced_stride.value_or(0));
}

std::optional<std::int64_t> Loop::wasteful_stride() const {
    const std::int64_t traced = measured ? measured->traced_stride.value_or(0) : 0;
    const bool wastes = traced >= cache_line_bytes && traced >= std::int64_t{vector_bits};
    return wastes ? std::max(traced, wasteful_constant_stride.value_or(0)) : wasteful_constant_stride;
}

Bound Loop::bound() const {
    if (measured) return measured->bound;
    if (moving_bytes > 0 || !estimate) return Bound::unknown;
    if (estimate->bottleneck == CycleEstimate::Bottleneck::dependency) return Bound::dependency;
    return estimate->port_work == "divisions" ? Bound::division : Bound::arithmetic;
}

LoopSavings loop_savings(const Loop& loop) {
    if (!loop.measured || !loop.measured->in_cache) return {};
    const MeasuredLoop& measured = *loop.measured;
    const auto share = [](const MeasuredLoop::Figure& figure) {
        return figure ? std::min(figure->median, 1.0) : 1;
    };
    const bool has_floats = std::ranges::any_of(
        loop.body, [](const ListedInstruction& one) { return one.text.find("ss xmm") != std::string::npos; });
    const double used_bits = loop.vector_bits != 0 ? loop.vector_bits : has_floats ? 32 : 64;
    const double in_cache = share(measured.in_cache);
    LoopSavings savings{.by_locality = 1 - in_cache};
    if (loop.cpu_vector_bits) {
        const double in_core = loop.chain == Chain::recurrence || loop.chases
                                   ? 0
                                   : in_cache * std::max(1 - used_bits / *loop.cpu_vector_bits, 0.0);
        savings.by_vectors = measured.bound == Bound::memory
                                 ? std::min(in_core, 1 - share(measured.without_arithmetic))
                                 : in_core;
    }
    switch (measured.bound) {
        case Bound::unknown: break;
        case Bound::memory: savings.by_cure = 1 - in_cache; break;
        case Bound::dependency:
            savings.by_cure =
                std::max(savings.by_vectors.value_or(0), 1 - share(measured.without_arithmetic));
            break;
        case Bound::division: savings.by_cure = in_cache * (1 - share(measured.without_division)); break;
        case Bound::arithmetic:
            savings.by_cure = loop.vector_bits < 256 && loop.flops > 0 ? savings.by_vectors.value_or(0) : 0;
    }
    return savings;
}

std::string loop_key(const Analysis& analysis, const Loop& loop) {
    const Module& module = analysis.profile.modules[analysis.symbols.functions[loop.function].module];
    return (module.build_id.empty() ? module.path : module.build_id) + '+' + format_hex(value(loop.header));
}

std::optional<double> wall_ns_of(const Analysis& analysis, Cost cost) {
    const auto ranks = std::ranges::count_if(analysis.summary.ranks,
                                             [](const RankCost& rank) { return rank.cost.has_value(); });
    const auto wall_ns = static_cast<double>(job_wall_ns(analysis));
    if ((analysis.metric.unit != "ns" && analysis.metric.unit != "samples") || wall_ns == 0 || ranks == 0)
        return std::nullopt;
    // The first is too large where the ranks sleep, and the second where they have threads.
    const double by_share = static_cast<double>(cost) / analysis.whole_cost * wall_ns;
    const double mean_ns = static_cast<double>(cost) / static_cast<double>(ranks);
    return analysis.metric.unit == "ns" ? std::min(by_share, mean_ns) : by_share;
}

std::vector<FunctionId> hot_functions(const Summary& summary, std::size_t most, Cost least) {
    least = std::max({Cost{1}, least, summary.cost.compute() / 500});
    std::vector<FunctionId> functions;
    for (const FunctionId id : summary.computed.ids()) {
        if (summary.computed[id] >= least) functions.push_back(id);
    }
    std::ranges::stable_sort(functions, std::greater{}, [&](FunctionId id) { return summary.computed[id]; });
    functions.resize(std::min(functions.size(), most));
    return functions;
}

std::vector<Loop> find_loops(const Analysis& analysis, std::span<const FunctionId> functions,
                             std::vector<FunctionId>* unreadable) {
    if (functions.empty()) return {};
    const Profile& profile = analysis.profile;
    const Symbols& symbols = analysis.symbols;
    const Summary& summary = analysis.summary;
    const std::vector<Listing> listings = list_functions(profile, symbols, functions, *analysis.job->modules);
    const auto timed = timed_loops(analysis);
    const auto costs = instruction_costs(profile, symbols, summary, summary.metric, functions, listings);
    const MetricId exact = exact_instruction_count(profile);
    const auto executions = exact && exact != summary.metric
                                ? instruction_costs(profile, symbols, summary, exact, functions, listings)
                                : costs;

    std::vector<Loop> loops;
    for (std::size_t i = 0; i < functions.size(); ++i) {
        const Function& function = symbols.functions[functions[i]];
        if (listings[i].instructions.empty() && unreadable != nullptr) unreadable->push_back(functions[i]);
        for (const NaturalLoop& natural :
             innermost_loops(listings[i], function.entry.value_or(ElfAddress{}))) {
            const auto has_cost = [&](std::size_t index) { return costs[i][index] > 0; };
            if (std::ranges::none_of(natural.body, has_cost)) continue;
            Loop& loop = loops.emplace_back(describe_loop(natural, listings[i], costs[i]));
            loop.function = functions[i];
            loop.flags = function.flags;
            loop.tuned_library = tuned_library_of(profile.modules[function.module], function);
            loop.cpu_vector_bits = vector_bits_of_nodes(profile, summary);
            if (exact) loop.iterations = executions[i][natural.header];
            if (const auto found = timed.find(loop_key(analysis, loop)); found != timed.end())
                loop.measured = judge_loop(found->second, {loop.branchy, loop.chases});
        }
    }
    std::ranges::stable_sort(loops, std::greater{}, &Loop::cost);
    return loops;
}

}  // namespace mpiprof
