#include "resolver/patch/loop_variants.hpp"

#include <algorithm>

#include "resolver/code/instructions.hpp"
#include "resolver/code/x86_64_rewriting.hpp"

namespace mpiprof {
namespace {

using x86_64::AddressUse;

Bytes as_code(const std::string& instruction) {
    return std::as_bytes(std::span{instruction});
}

}  // namespace

CodeWriter::Label in_loop_data(CodeWriter& code, std::size_t offset) {
    return code.label_at(static_cast<std::int64_t>(offset) - std::int64_t{sizeof(LoopData)});
}

LoopVariants::LoopVariants(const ElfFile& file, std::span<const ListedInstruction> body, const LoopFlow& flow)
    : file_{file}, body_{body}, flow_{flow} {
    constexpr Register stack_pointer = 4;
    calls_ = flow.written[stack_pointer] ||
             any_instruction([&](std::size_t index) { return operation(index).flow == Flow::call; });
    has_avx_ = any_instruction([&](std::size_t index) { return body_[index].text.starts_with('v'); });
    cache_method_ = choose_cache_method();
    for (Register number = first_vector_register; number < first_vector_register + 16; ++number) {
        if (!flow.written[number] && (!source_ || flow.read[*source_])) source_ = number;
    }
}

CacheMethod LoopVariants::choose_cache_method() const {
    if (flow_.chases ||
        any_instruction([&](std::size_t index) { return moves(index) && flow_.steers[index]; }))
        return CacheMethod::prefetching;
    const auto is_dense = [](const MemoryAccess& access) {
        return access.pattern <= MemoryAccess::Pattern::constant && !access.wastes_lines;
    };
    if (std::ranges::all_of(flow_.accesses, is_dense)) return CacheMethod::repeating;
    // An update in place would chain all iterations through its one address.
    const bool is_unfixable = any_instruction([&](std::size_t index) {
        const Dataflow& own = dataflow(index);
        return moves(index) &&
               ((own.loads && own.stores) || own.gathers() || !x86_64::with_fixed_address(bytes_of(index)));
    });
    return is_unfixable ? CacheMethod::prefetching : CacheMethod::fixed_places;
}

std::uint32_t LoopVariants::cached_iterations() const {
    constexpr std::int64_t cached_bytes = 24 << 10;
    std::int64_t bytes = 1;
    for (const MemoryAccess& access : flow_.accesses) {
        const Operation own = operation(access.instruction);
        const bool is_regular = access.pattern <= MemoryAccess::Pattern::constant;
        if (cache_method_ == CacheMethod::fixed_places || !moves(access.instruction)) continue;
        bytes += !is_regular           ? cache_line_bytes / 2
                 : access.wastes_lines ? cache_line_bytes
                                       : std::max(own.bytes_loaded, own.bytes_stored);
    }
    return static_cast<std::uint32_t>(std::clamp<std::int64_t>(cached_bytes / bytes, 32, 4096));
}

bool LoopVariants::moves(std::size_t index) const {
    const MemoryAccess* const access = flow_.access_of(index);
    return access != nullptr && access->pattern != MemoryAccess::Pattern::fixed;
}

bool LoopVariants::divides(std::size_t index) const {
    return operation(index).divides || operation(index).takes_root;
}

bool LoopVariants::is_only_arithmetic(std::size_t index) const {
    const Dataflow& own = dataflow(index);
    return !flow_.addresses[index] && own.writes.any() && (!own.address || operation(index).flops > 0);
}

bool LoopVariants::is_repeated(std::size_t index) const {
    return flow_.chains[index] && !flow_.addresses[index] &&
           (dataflow(index).writes & flow_.live_for_addresses).none();
}

std::optional<std::string> LoopVariants::why_not_prefetched() const {
    if (cache_method_ != CacheMethod::prefetching) return "";
    const bool steers_by_stores = any_instruction([&](std::size_t index) {
        return flow_.addresses[index] && dataflow(index).stores && !operation(index).on_stack;
    });
    if (steers_by_stores) return "its branches or addresses depend on what it stores";
    return std::nullopt;
}

std::optional<std::string> LoopVariants::why_missing(LoopVariant variant) const {
    using Reason = std::optional<std::string>;
    const auto if_any = [&](const char* reason, const auto& test) {
        return any_instruction(test) ? Reason{reason} : Reason{};
    };
    const auto unless_any = [&](const char* reason, const auto& test) {
        return any_instruction(test) ? Reason{} : Reason{reason};
    };
    if (variant == LoopVariant::original) return std::nullopt;
    if (calls_) return "it calls a function, which would get nonsense";
    if ((flow_.read | flow_.written)[x87_register]) return "it uses the x87 registers";
    switch (variant) {
        case LoopVariant::tracing:
            return unless_any("", [&](std::size_t index) {
                return moves(index) && flow_.access_of(index)->pattern == MemoryAccess::Pattern::variable;
            });
        case LoopVariant::prefetching: return why_not_prefetched();
        case LoopVariant::in_cache: return cache_method_ != CacheMethod::prefetching ? Reason{} : Reason{""};
        case LoopVariant::without_memory:
            if (Reason none = unless_any("it has no loads and stores", [&](std::size_t index) {
                    return dataflow(index).address.has_value();
                }))
                return none;
            return if_any("its branches depend on the data that it loads",
                          [&](std::size_t index) { return moves(index) && flow_.steers[index]; });
        case LoopVariant::without_arithmetic:
            if (Reason steers = if_any(
                    "its branches or addresses depend on its arithmetic",
                    [&](std::size_t index) { return flow_.addresses[index] && operation(index).flops > 0; }))
                return steers;
            return unless_any("it computes only addresses and branches",
                              [&](std::size_t index) { return is_only_arithmetic(index); });
        case LoopVariant::chain_alone:
            if (Reason steers =
                    if_any("its branches or addresses depend on that chain", [&](std::size_t index) {
                        const bool harms = flow_.addresses[index] ||
                                           (dataflow(index).writes & flow_.live_for_addresses).any();
                        return flow_.chains[index] && harms &&
                               (dataflow(index).writes & vector_registers).any();
                    }))
                return steers;
            return unless_any("", [&](std::size_t index) { return is_repeated(index); });
        case LoopVariant::without_division:
            if (Reason steers =
                    if_any("its branches or addresses depend on a division",
                           [&](std::size_t index) { return divides(index) && flow_.addresses[index]; }))
                return steers;
            return unless_any("", [&](std::size_t index) { return divides(index); });
        default: return std::nullopt;
    }
}

/// `instruction` has the memory operand of the loop's own, if it has any.
void LoopVariants::add_code(CodeWriter& code, const std::optional<std::string>& instruction,
                            std::size_t index) const {
    const auto target =
        static_cast<std::uint64_t>(dataflow(index).address.value_or(dataflow(index).sum).constant);
    if (instruction) code.add_aimed(as_code(*instruction), ElfAddress{target});
}

void LoopVariants::add_unchanged(CodeWriter& code, std::size_t index) const {
    const Bytes bytes = bytes_of(index);
    const Instruction instruction =
        decode_function(Architecture::x86_64, bytes, value(body_[index].range.begin)).front();
    code.add_aimed(bytes, ElfAddress{instruction.target});
}

void LoopVariants::add_definitions(CodeWriter& code, RegisterSet registers) const {
    for (Register number = 0; number < first_mask_register; ++number) {
        if (registers[number]) code.add(x86_64::define_register(number, source_, has_avx_).value_or(""));
    }
}

void LoopVariants::add_start(CodeWriter& code, LoopVariant variant) const {
    if (variant < LoopVariant::in_cache || !source_ || flow_.read[*source_]) return;
    code.add_aimed(as_code(x86_64::load_vector(*source_, has_avx_).value_or("")),
                   in_loop_data(code, offsetof(LoopData, loaded)));
}

void LoopVariants::add_header(CodeWriter& code, LoopVariant variant) const {
    for (int repeat = 0; variant == LoopVariant::chain_alone && repeat < chain_repeats; ++repeat) {
        for (const std::size_t index : flow_.order) {
            if (is_repeated(index)) add_at_fixed_place(code, index);
        }
    }
}

void LoopVariants::add_trace(CodeWriter& code, std::size_t index) const {
    const auto is_variable = [](const MemoryAccess& access) {
        return access.pattern == MemoryAccess::Pattern::variable;
    };
    const MemoryAccess* const access = flow_.access_of(index);
    const x86_64::Code address = access != nullptr && is_variable(*access)
                                     ? x86_64::use_address(bytes_of(index), AddressUse::into_rax)
                                     : std::nullopt;
    if (!address) return;
    const auto place = static_cast<std::size_t>(std::count_if(flow_.accesses.data(), access, is_variable));
    if (place >= LoopData{}.traced.size()) return;
    const std::size_t last = offsetof(LoopData, traced) + place * sizeof LoopData{}.traced[0];
    code.add_relative({0x48, 0x89, 0x05}, in_loop_data(code, offsetof(LoopData, saved_rax)));  // mov %rax
    code.add(*address);
    code.add_relative({0x48, 0x87, 0x05}, in_loop_data(code, last));  // xchg %rax
    code.add_relative({0x48, 0x89, 0x05}, in_loop_data(code, last + sizeof(std::uint64_t)));
    code.add_relative({0x48, 0x8b, 0x05}, in_loop_data(code, offsetof(LoopData, saved_rax)));
}

/// Inverting a byte twice takes the child's page fault, which would else fall into the timing.
void LoopVariants::add_for_cache(CodeWriter& code, LoopVariant variant, std::size_t index) const {
    const Dataflow& own = dataflow(index);
    const bool keeps_address = (own.writes & own.address_registers()).none();
    if (flow_.addresses[index] || (variant == LoopVariant::prefetching && own.gathers() && own.loads))
        add_unchanged(code, index);
    if (!own.address || own.gathers() || (flow_.addresses[index] && !keeps_address)) return;
    if (variant == LoopVariant::flushing) {
        if (moves(index)) add_code(code, x86_64::use_address(bytes_of(index), AddressUse::flush), index);
    } else if (own.stores && body_[index].text.find("{k") == std::string::npos) {
        for (int time = 0; time < 2; ++time)
            add_code(code, x86_64::use_address(bytes_of(index), AddressUse::invert_byte), index);
    } else {
        add_code(code, x86_64::use_address(bytes_of(index), AddressUse::prefetch), index);
    }
}

/// A load still gets what the loop has stored an iteration earlier.
void LoopVariants::add_at_fixed_place(CodeWriter& code, std::size_t index) const {
    const MemoryAccess* const access = flow_.access_of(index);
    if (access == nullptr) return add_unchanged(code, index);
    const x86_64::Code fixed =
        dataflow(index).gathers() ? std::nullopt : x86_64::with_fixed_address(bytes_of(index));
    if (!fixed) return;
    const auto own_place = static_cast<std::size_t>(access - flow_.accesses.data());
    const std::optional<std::size_t> store = dataflow(index).stores ? own_place : access->stored_by;
    const std::size_t offset =
        store ? offsetof(LoopData, stored) + *store % LoopData{}.stored.size() * sizeof(LoopData::Line)
              : offsetof(LoopData, loaded) + own_place % LoopData{}.loaded.size() * sizeof(LoopData::Line);
    code.add_aimed(as_code(*fixed), in_loop_data(code, offset));
}

/// A load still gives its register a new value. Else that would depend on the iteration before.
void LoopVariants::add_without_memory(CodeWriter& code, std::size_t index) const {
    const Dataflow& own = dataflow(index);
    if (!own.address || flow_.steers[index]) return add_unchanged(code, index);
    if (own.stores) return;
    const bool computes = !own.gathers() && (own.reads & (general_registers | vector_registers)).any();
    Register operand = first_vector_register;
    while (operand < first_mask_register - 1 && !own.reads[operand]) ++operand;
    const x86_64::Code changed =
        computes || operation(index).flops > 0
            ? x86_64::with_register_operand(
                  bytes_of(index), source_.value_or(own.reads[operand] ? operand : first_vector_register))
            : std::nullopt;
    changed ? code.add(*changed) : add_definitions(code, own.writes);
}

void LoopVariants::add_instruction(CodeWriter& code, LoopVariant variant, std::size_t index) const {
    switch (variant) {
        case LoopVariant::original: return add_unchanged(code, index);
        case LoopVariant::tracing: add_trace(code, index); return add_unchanged(code, index);
        case LoopVariant::prefetching:
        case LoopVariant::flushing: return add_for_cache(code, variant, index);
        case LoopVariant::without_memory: return add_without_memory(code, index);
        case LoopVariant::without_arithmetic:
            if (!is_only_arithmetic(index)) return add_unchanged(code, index);
            if (!dataflow(index).address) return;
            if (const x86_64::Code load = x86_64::load_alone(bytes_of(index)))
                return add_code(code, load, index);
            return add_unchanged(code, index);
        case LoopVariant::chain_alone: return flow_.steers[index] ? add_unchanged(code, index) : void();
        case LoopVariant::without_division:
            if (divides(index)) return add_definitions(code, dataflow(index).writes);
            [[fallthrough]];
        case LoopVariant::in_cache:
            return cache_method_ == CacheMethod::fixed_places && moves(index)
                       ? add_at_fixed_place(code, index)
                       : add_unchanged(code, index);
    }
}

}  // namespace mpiprof
