// Runs one iteration on symbols: each general register is a sum of multiples of the values that the registers
// had at the header. What a register has gained at the end is its step, and the steps give each stride.
#include "resolver/code/loop_strides.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace mpiprof {
namespace {

using AccessPattern = MemoryAccess::Pattern;

struct Symbolic {
    /// What else the value has in it, from the most to the least regular.
    enum class Rest { nothing, invariant, scaled, unknown, loaded };

    std::array<std::uint64_t, first_vector_register> factors{};  ///< these wrap around as the registers do
    std::uint64_t constant = 0;
    Rest rest = Rest::nothing;

    bool operator==(const Symbolic&) const = default;

    void add(const Symbolic& other, std::uint64_t factor) {
        for (std::size_t number = 0; number < factors.size(); ++number)
            factors[number] += factor * other.factors[number];
        constant += factor * other.constant;
        rest = std::max(rest, other.rest);
    }
};
using Rest = Symbolic::Rest;
using SymbolicState = std::array<Symbolic, first_vector_register>;

struct Stride {
    AccessPattern pattern = AccessPattern::fixed;
    std::uint64_t bytes = 0;
};

class SymbolicRun {
public:
    explicit SymbolicRun(const LoopGraph& loop) : loop_{loop}, addresses_(loop.size()) {
        std::vector<std::optional<SymbolicState>> before(loop.size());
        SymbolicState& first = before[loop.header].emplace();
        for (std::size_t number = 0; number < first.size(); ++number) first[number].factors[number] = 1;
        for (const std::size_t index : loop.order) {
            const SymbolicState after =
                run(index, std::exchange(before[index], {}).value_or(SymbolicState{}));
            for (const std::size_t next : loop.successors[index])
                join(next == loop.header ? at_end_ : before[next], after);
        }
    }

    const Symbolic& address_of(std::size_t index) const { return addresses_[index]; }

    Stride stride_of(const Symbolic& value, int depth = 0) const {
        constexpr std::array by_rest{AccessPattern::fixed, AccessPattern::fixed, AccessPattern::variable,
                                     AccessPattern::unknown, AccessPattern::indirect};
        Stride stride{by_rest[static_cast<std::size_t>(value.rest)]};
        for (std::size_t number = 0; number < value.factors.size(); ++number) {
            if (value.factors[number] == 0 || !loop_.written[number]) continue;
            const Stride step = step_of(number, depth);
            stride = {std::max(stride.pattern, step.pattern),
                      stride.bytes + value.factors[number] * step.bytes};
        }
        if (stride.pattern == AccessPattern::constant && stride.bytes == 0) return {};
        return stride;
    }

private:
    static void join(std::optional<SymbolicState>& known, const SymbolicState& more) {
        for (std::size_t number = 0; known && number < more.size(); ++number) {
            Symbolic& value = (*known)[number];
            if (value != more[number])
                value = {.rest = std::max({Rest::unknown, value.rest, more[number].rest})};
        }
        if (!known) known = more;
    }

    bool is_invariant(const Symbolic& value) const {
        for (std::size_t number = 0; number < value.factors.size(); ++number) {
            if (value.factors[number] != 0 && loop_.written[number]) return false;
        }
        return value.rest <= Rest::invariant;
    }

    Stride step_of(std::size_t number, int depth) const {
        constexpr int deepest = 3;
        if (!at_end_ || depth > deepest) return {AccessPattern::unknown};
        Symbolic gain = (*at_end_)[number];
        if (gain.factors[number] == 0) return stride_of(gain, depth + 1);  // it is made anew from others
        --gain.factors[number];
        if (gain == Symbolic{.constant = gain.constant}) return {AccessPattern::constant, gain.constant};
        return {is_invariant(gain) ? AccessPattern::variable : AccessPattern::unknown};
    }

    static Symbolic evaluate(const LinearSum& sum, const SymbolicState& state) {
        Symbolic value{.constant = static_cast<std::uint64_t>(sum.constant)};
        for (const auto& [number, factor] : sum.terms) {
            if (factor == 0) continue;
            value.add(number < state.size() ? state[number] : Symbolic{.rest = Rest::loaded},
                      static_cast<std::uint64_t>(factor));
        }
        return value;
    }

    Rest loaded_by(std::size_t index) const {
        if (!is_invariant(addresses_[index])) return Rest::loaded;
        for (std::size_t other = 0; other < loop_.size(); ++other) {
            if (loop_.flow(other).stores && loop_.has_same_fixed_operand(index, other)) return Rest::unknown;
        }
        return Rest::invariant;
    }

    /// Of an instruction that is no sum.
    Rest result_of(std::size_t index, const SymbolicState& state) const {
        const Dataflow& flow = loop_.flow(index);
        Rest rest = flow.loads ? loaded_by(index) : Rest::invariant;
        int varying = 0;
        for (std::size_t number = 0; number < flow.reads.size(); ++number) {
            if (!flow.reads[number]) continue;
            if (number >= state.size()) {
                rest = std::max(rest, number < first_mask_register ? Rest::loaded : Rest::unknown);
            } else if (!is_invariant(state[number])) {
                const bool scales = flow.multiplies && ++varying == 1;
                rest = std::max({rest, state[number].rest, scales ? Rest::scaled : Rest::unknown});
            }
        }
        const bool calls = loop_.body[index].operation.value_or(Operation{}).flow == Flow::call;
        return calls ? Rest::unknown : rest;
    }

    SymbolicState run(std::size_t index, const SymbolicState& state) {
        const Dataflow& flow = loop_.flow(index);
        if (flow.address) addresses_[index] = evaluate(*flow.address, state);
        SymbolicState after = state;
        for (std::size_t number = 0; number < state.size(); ++number) {
            if (flow.writes[number]) after[number] = {.rest = result_of(index, state)};
        }
        if (flow.result && !flow.multiplies) {
            after[*flow.result] = evaluate(flow.sum, state);
            if (flow.adds_loaded) after[*flow.result].add({.rest = loaded_by(index)}, 1);
        }
        return after;
    }

    const LoopGraph& loop_;
    std::vector<Symbolic> addresses_;
    std::optional<SymbolicState> at_end_;
};

/// Accesses of one array, as an unrolled loop or a struct has them, differ only by a constant.
void compare_with_neighbours(MemoryAccess& access, std::span<const MemoryAccess> all, const LoopGraph& loop,
                             const SymbolicRun& run) {
    const Symbolic& own = run.address_of(access.instruction);
    const bool is_exact = own.rest == Rest::nothing;
    std::vector<std::pair<std::uint64_t, std::uint32_t>> used;
    for (std::size_t place = 0; place < all.size(); ++place) {
        const std::size_t index = all[place].instruction;
        const Symbolic& other = run.address_of(index);
        if (other.factors != own.factors || other.rest != own.rest) continue;
        const Operation operation = loop.body[index].operation.value_or(Operation{});
        const std::pair bytes{other.constant, std::max(operation.bytes_loaded, operation.bytes_stored)};
        if (std::ranges::count(used, bytes) == 0) used.push_back(bytes);
        const bool feeds =
            access.pattern == AccessPattern::fixed
                ? loop.has_same_fixed_operand(access.instruction, index) && access.instruction <= index
                : is_exact && static_cast<std::int64_t>(other.constant - own.constant) == access.stride;
        if (feeds && loop.flow(index).stores && loop.flow(access.instruction).loads) access.stored_by = place;
    }
    std::int64_t used_bytes = 0;
    for (const auto& [offset, bytes] : used) used_bytes += bytes;
    access.wastes_lines =
        std::abs(access.stride) >= cache_line_bytes && 4 * used_bytes <= std::abs(access.stride);
}

}  // namespace

std::optional<LoopGraph> LoopGraph::of(std::span<const ListedInstruction> body, ElfAddress header) {
    const auto node_at = [&](std::optional<ElfAddress> address) {
        const auto begin_of = [](const ListedInstruction& instruction) { return instruction.range.begin; };
        const auto found = std::ranges::lower_bound(body, address.value_or(ElfAddress{}), {}, begin_of);
        return found != body.end() && found->range.begin == address
                   ? static_cast<std::size_t>(found - body.begin())
                   : body.size();
    };
    LoopGraph loop{body, node_at(header), std::vector<std::vector<std::size_t>>(body.size())};
    if (loop.header == body.size()) return std::nullopt;
    std::vector<std::size_t> arrivals(body.size());
    for (std::size_t index = 0; index < body.size(); ++index) {
        const auto& [range, text, operation, dataflow, file, line] = body[index];
        if (!operation || !dataflow) return std::nullopt;
        loop.written |= dataflow->writes;
        const bool goes_on = operation->flow != Flow::jump && operation->flow != Flow::stop;
        for (const std::size_t next :
             {goes_on ? node_at(range.end) : body.size(), node_at(operation->target)}) {
            if (next == body.size()) continue;
            loop.successors[index].push_back(next);
            ++arrivals[next];
        }
    }
    loop.order = {loop.header};
    for (std::size_t done = 0; done < loop.order.size(); ++done) {
        for (const std::size_t next : loop.successors[loop.order[done]]) {
            if (next != loop.header && --arrivals[next] == 0) loop.order.push_back(next);
        }
    }
    return loop.order.size() == body.size() ? std::optional{loop} : std::nullopt;
}

std::vector<MemoryAccess> find_accesses(const LoopGraph& loop) {
    const SymbolicRun run{loop};
    std::vector<MemoryAccess> accesses;
    for (std::size_t index = 0; index < loop.size(); ++index) {
        if (!loop.flow(index).address) continue;
        const auto [pattern, bytes] = run.stride_of(run.address_of(index));
        accesses.push_back(
            {index, pattern, pattern == AccessPattern::constant ? static_cast<std::int32_t>(bytes) : 0});
    }
    for (MemoryAccess& access : accesses) {
        if (access.pattern <= AccessPattern::constant) compare_with_neighbours(access, accesses, loop, run);
    }
    return accesses;
}

}  // namespace mpiprof
