#include "resolver/analysis/loops/loops.hpp"

#include <algorithm>
#include <map>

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

Loop measure_loop(const NaturalLoop& natural, const Listing& listing, const std::vector<Cost>& costs) {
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

}  // namespace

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

std::vector<Loop> find_loops(const Profile& profile, const Symbols& symbols, const Summary& summary,
                             std::span<const FunctionId> functions, std::span<const Listing> listings) {
    if (functions.empty()) return {};
    const auto costs = instruction_costs(profile, symbols, summary, summary.metric, functions, listings);
    const MetricId exact = exact_instruction_count(profile);
    const auto executions = exact && exact != summary.metric
                                ? instruction_costs(profile, symbols, summary, exact, functions, listings)
                                : costs;

    std::vector<Loop> loops;
    for (std::size_t i = 0; i < functions.size(); ++i) {
        const ElfAddress entry = symbols.functions[functions[i]].entry.value_or(ElfAddress{});
        for (const NaturalLoop& natural : innermost_loops(listings[i], entry)) {
            Loop loop = measure_loop(natural, listings[i], costs[i]);
            loop.function = functions[i];
            loop.cpu_vector_bits = vector_bits_of_nodes(profile, summary);
            if (exact) loop.iterations = executions[i][natural.header];
            if (loop.cost > 0) loops.push_back(std::move(loop));
        }
    }
    std::ranges::stable_sort(loops, std::greater{}, &Loop::cost);
    return loops;
}

}  // namespace mpiprof
