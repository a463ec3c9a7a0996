#include "resolver/elf/dwarf/scope_walk.hpp"

#include <dwarf.h>

#include <algorithm>
#include <optional>

namespace mpiprof {
namespace {

constexpr int max_entry_depth = 1000;

bool has_addresses(Dwarf_Die& die) {
    return dwarf_hasattr(&die, DW_AT_low_pc) != 0 || dwarf_hasattr(&die, DW_AT_ranges) != 0;
}

const Scope* physical_scope(const Scope* scope) {
    while (scope != nullptr && scope->caller != nullptr) scope = scope->caller;
    return scope;
}

}  // namespace

ScopeWalk::ScopeWalk(Dwarf_Die unit, std::span<const ElfAddress> addresses, const CodeExtent& code,
                     SourceCatalog& catalog)
    : addresses_{addresses},
      code_{code},
      catalog_{catalog},
      answers_(addresses.size()),
      missing_{addresses.size()},
      // Types are most of a C++ unit, and only those local to a function have their methods' code inside.
      types_hold_code_{dwarf_srclang(&unit) == DW_LANG_Rust} {
    search(unit, Within::globals, nullptr, 0);
}

/// `scope` is null where the enclosing function holds none of the addresses: one nested in it still may.
void ScopeWalk::search(Dwarf_Die& parent, Within within, const Scope* scope, int depth) {
    if (depth > max_entry_depth) return;
    Dwarf_Die die;
    for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        if (missing_ == 0 && scope == nullptr) return;
        switch (dwarf_tag(&die)) {
            case DW_TAG_subprogram:
                search(die, Within::function, has_addresses(die) ? claim_for_function(die) : nullptr,
                       depth + 1);
                break;
            case DW_TAG_inlined_subroutine:
                if (const Scope* const call = scope != nullptr ? claim_for_call(die, *scope) : nullptr) {
                    search(die, within, call, depth + 1);
                }
                break;
            case DW_TAG_class_type:
            case DW_TAG_structure_type:
            case DW_TAG_union_type:
                if (within == Within::function || types_hold_code_) search(die, within, nullptr, depth + 1);
                break;
            case DW_TAG_namespace:
            case DW_TAG_module:
            case DW_TAG_lexical_block:
            case DW_TAG_try_block:
            case DW_TAG_catch_block: search(die, within, scope, depth + 1); break;
            default: break;
        }
    }
}

const Scope* ScopeWalk::claim_for_function(Dwarf_Die& function) {
    const Scope* scope = nullptr;
    std::optional<ElfAddress> entry;
    for_each_range(function, [&](AddressRange range) {
        if (!code_.contains(range.begin)) return;
        if (!entry) entry = range.begin;
        for (Answer& answer : answers_in(range)) {
            if (answer.innermost != nullptr) continue;
            if (scope == nullptr) scope = &scopes_.emplace_back(Scope{&catalog_.function_of(function)});
            answer = {scope, range, *entry};
            --missing_;
        }
    });
    return scope;
}

const Scope* ScopeWalk::claim_for_call(Dwarf_Die& call, const Scope& caller) {
    const Scope* scope = nullptr;
    for_each_range(call, [&](AddressRange range) {
        for (Answer& answer : answers_in(range)) {
            if (answer.innermost != &caller && physical_scope(answer.innermost) != physical_scope(&caller))
                continue;
            if (scope == nullptr) {
                scope = &scopes_.emplace_back(
                    Scope{&catalog_.function_of(call), &caller, catalog_.call_place(call)});
            }
            answer.innermost = scope;
        }
    });
    return scope;
}

std::span<ScopeWalk::Answer> ScopeWalk::answers_in(AddressRange range) {
    const auto first = std::ranges::lower_bound(addresses_, range.begin);
    const auto last =
        std::find_if(first, addresses_.end(), [&](ElfAddress address) { return address >= range.end; });
    return {answers_.begin() + (first - addresses_.begin()), static_cast<std::size_t>(last - first)};
}

}  // namespace mpiprof
