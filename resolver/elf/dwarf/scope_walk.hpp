// Finds the function and the inlined calls around each of a unit's addresses, in one walk of its entries
// that leaves out what cannot hold them.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "resolver/elf/dwarf/line_program.hpp"
#include "resolver/elf/dwarf/source_catalog.hpp"

namespace mpiprof {

/// Calls `visit` for each range of code that an entry covers.
template <class Visit>
void for_each_range(Dwarf_Die& die, Visit visit) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
        if (begin < end) visit(AddressRange{ElfAddress{begin}, ElfAddress{end}});
    }
}

/// A physical function, or an inlined call.
struct Scope {
    const Subprogram* function = nullptr;
    const Scope* caller = nullptr;  ///< null for a physical function
    SourcePlace call;               ///< in the caller
};

class ScopeWalk {
public:
    struct Answer {
        const Scope* innermost = nullptr;
        AddressRange code;
        ElfAddress entry{};
    };

    /// `addresses` must rise.
    ScopeWalk(Dwarf_Die unit, std::span<const ElfAddress> addresses, const CodeExtent& code,
              SourceCatalog& catalog);

    const Answer& answer(std::size_t index) const { return answers_[index]; }

private:
    enum class Within { globals, function };

    void search(Dwarf_Die& parent, Within within, const Scope* scope, int depth);
    const Scope* claim_for_function(Dwarf_Die& function);
    const Scope* claim_for_call(Dwarf_Die& call, const Scope& caller);
    std::span<Answer> answers_in(AddressRange range);

    std::span<const ElfAddress> addresses_;
    const CodeExtent& code_;
    SourceCatalog& catalog_;
    std::vector<Answer> answers_;
    std::size_t missing_;
    std::deque<Scope> scopes_;
    bool types_hold_code_;
};

}  // namespace mpiprof
