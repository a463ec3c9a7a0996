#include "resolver/code/loop_flow.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "resolver/code/loop_strides.hpp"

namespace mpiprof {
namespace {

using Pattern = MemoryAccess::Pattern;

/// What is needed before each instruction, if those that `kept` marks must run. It adds those that they need.
std::vector<RegisterSet> keep_what_is_needed(const LoopGraph& loop, std::vector<bool>& kept,
                                             const RegisterSet& for_addresses = {}) {
    std::vector<RegisterSet> needed(loop.size());
    const auto feeds_kept_load = [&](std::size_t store) {
        for (std::size_t load = 0; load < loop.size() && loop.flow(store).stores; ++load) {
            if (kept[load] && loop.flow(load).loads && loop.has_same_fixed_operand(load, store)) return true;
        }
        return false;
    };
    for (bool has_changed = true; std::exchange(has_changed, false);) {
        for (std::size_t index = loop.size(); index-- > 0;) {
            const Dataflow& flow = loop.flow(index);
            RegisterSet now;
            for (const std::size_t next : loop.successors[index]) now |= needed[next];
            const bool is_kept = kept[index] || (now & flow.writes).any() || feeds_kept_load(index);
            if (is_kept) now = (now & ~flow.writes) | flow.reads | flow.address_registers();
            now |= flow.address_registers() & for_addresses;
            has_changed |= now != needed[index] || is_kept != kept[index];
            needed[index] = now;
            kept[index] = is_kept;
        }
    }
    return needed;
}

/// Finds the instructions on the way from the value that one register has at the header to its next value.
/// With `load`, that is the value which this access gets from the iteration before.
std::vector<bool> find_cycle(const LoopGraph& loop, const LoopFlow& whole, Register carried,
                             const MemoryAccess* load = nullptr) {
    const auto reads = [&](std::size_t index) {
        return RegisterSet{loop.flow(index).reads}.set(memory_register,
                                                       load != nullptr && load->instruction == index);
    };
    const auto writes = [&](std::size_t index) {
        const bool is_store =
            load != nullptr && whole.accesses[load->stored_by.value_or(0)].instruction == index;
        return RegisterSet{loop.flow(index).writes}.set(memory_register, is_store);
    };
    std::vector<RegisterSet> reached(loop.size());
    reached[loop.header].set(carried);
    for (const std::size_t index : loop.order) {
        const bool uses_it = (reached[index] & reads(index)).any();
        for (const std::size_t next : loop.successors[index]) {
            if (next != loop.header)
                reached[next] |= uses_it ? reached[index] | writes(index) : reached[index] & ~writes(index);
        }
    }
    std::vector<RegisterSet> needed(loop.size());
    std::vector<bool> cycle(loop.size());
    for (auto index = loop.order.rbegin(); index != loop.order.rend(); ++index) {
        RegisterSet after;
        for (const std::size_t next : loop.successors[*index])
            after |= next == loop.header ? RegisterSet{}.set(carried) : needed[next];
        const bool is_needed = (after & writes(*index)).any();
        needed[*index] = is_needed ? (after & ~writes(*index)) | reads(*index) : after;
        cycle[*index] = is_needed && (reached[*index] & reads(*index)).any();
    }
    return cycle;
}

/// A sum may be reordered. Not so a chain that divides, or whose every value is stored.
void add_cycle(LoopFlow& whole, const LoopGraph& loop, const std::vector<bool>& cycle) {
    bool computes = false;
    bool is_recurrence = false;
    RegisterSet results;
    for (const std::size_t index : loop.order) {
        const Dataflow& flow = loop.flow(index);
        const Operation operation = loop.body[index].operation.value_or(Operation{});
        const MemoryAccess* const access = whole.access_of(index);
        is_recurrence |= flow.stores && access != nullptr && access->pattern != Pattern::fixed &&
                         (flow.reads & results).any();
        results = cycle[index] ? results | flow.writes : results & ~flow.writes;
        if (!cycle[index]) continue;
        whole.chains[index] = true;
        computes |= operation.flops > 0;
        is_recurrence |= operation.divides || operation.takes_root;
    }
    if (computes) whole.chain = std::max(whole.chain, is_recurrence ? Chain::recurrence : Chain::reduction);
}

void find_chains(LoopFlow& whole, const LoopGraph& loop) {
    whole.chains.resize(loop.size());
    const RegisterSet carried =
        whole.live & whole.written & (vector_registers | (general_registers & ~whole.live_for_addresses));
    for (Register number = 0; number < first_mask_register; ++number) {
        if (carried[number]) add_cycle(whole, loop, find_cycle(loop, whole, number));
    }
    for (const MemoryAccess& access : whole.accesses) {
        if (access.stored_by && !whole.addresses[access.instruction])
            add_cycle(whole, loop, find_cycle(loop, whole, memory_register, &access));
    }
}

/// Follows each load's result once around the loop, to see whether it reaches that load's address.
bool chases_pointers(const LoopFlow& whole, const LoopGraph& loop) {
    return std::ranges::any_of(whole.accesses, [&](const MemoryAccess& access) {
        const Dataflow& load = loop.flow(access.instruction);
        if (access.pattern == Pattern::fixed || !load.loads) return false;
        RegisterSet tainted = load.writes;
        const auto start =
            static_cast<std::size_t>(std::ranges::find(loop.order, access.instruction) - loop.order.begin());
        for (std::size_t step = 1; step < loop.order.size(); ++step) {
            const Dataflow& flow = loop.flow(loop.order[(start + step) % loop.order.size()]);
            const bool uses_it = ((flow.reads | flow.address_registers()) & tainted).any();
            tainted = uses_it ? tainted | flow.writes : tainted & ~flow.writes;
        }
        return (load.address_registers() & tainted).any();
    });
}

}  // namespace

const MemoryAccess* LoopFlow::access_of(std::size_t instruction) const {
    const auto found = std::ranges::lower_bound(accesses, instruction, {}, &MemoryAccess::instruction);
    return found != accesses.end() && found->instruction == instruction ? &*found : nullptr;
}

std::optional<LoopFlow> follow_loop(std::span<const ListedInstruction> body, ElfAddress header) {
    const std::optional<LoopGraph> loop = LoopGraph::of(body, header);
    if (!loop) return std::nullopt;
    LoopFlow whole{.order = loop->order, .accesses = find_accesses(*loop), .written = loop->written};
    for (std::size_t index = 0; index < body.size(); ++index) {
        whole.read |= loop->flow(index).reads | loop->flow(index).address_registers();
        whole.steers.push_back(body[index].operation.value_or(Operation{}).flow != Flow::next);
    }
    keep_what_is_needed(*loop, whole.steers);
    whole.addresses = whole.steers;
    whole.live_for_addresses = keep_what_is_needed(*loop, whole.addresses, RegisterSet{}.set())[loop->header];
    std::vector<bool> all(body.size(), true);
    whole.live = keep_what_is_needed(*loop, all)[loop->header];
    find_chains(whole, *loop);
    whole.chases = chases_pointers(whole, *loop);
    return whole;
}

std::vector<ListedInstruction> part_without_calls(std::span<const ListedInstruction> body,
                                                  ElfAddress header) {
    const std::optional<LoopGraph> loop = LoopGraph::of(body, header);
    if (!loop) return {body.begin(), body.end()};
    std::vector<bool> comes_back(body.size());
    for (auto index = loop->order.rbegin(); index != loop->order.rend(); ++index) {
        const auto leads_back = [&](std::size_t next) { return next == loop->header || comes_back[next]; };
        comes_back[*index] = body[*index].operation.value_or(Operation{}).flow != Flow::call &&
                             std::ranges::any_of(loop->successors[*index], leads_back);
    }
    std::vector<bool> is_kept(body.size(), !comes_back[loop->header]);
    is_kept[loop->header] = true;
    for (const std::size_t index : loop->order) {
        for (const std::size_t next : loop->successors[index])
            is_kept[next] = is_kept[next] || (is_kept[index] && comes_back[next]);
    }
    std::vector<ListedInstruction> part;
    for (std::size_t index = 0; index < body.size(); ++index) {
        if (is_kept[index]) part.push_back(body[index]);
    }
    return part;
}

}  // namespace mpiprof
