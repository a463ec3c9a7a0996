// The files and functions that DWARF entries refer to, each worked out once.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "resolver/elf/debug_info.hpp"
#include "resolver/elf/dwarf/dwarf_handle.hpp"

namespace mpiprof {

/// The source files of one unit, by their numbers.
class UnitFiles {
public:
    /// Has no files where the unit's line table is missing or damaged.
    UnitFiles(Dwarf_Die unit, const LineSections& sections, Bytes shared_strings);

    const LineHeader& header() const { return header_; }
    std::string_view path(std::uint64_t number);

private:
    LineHeader header_;
    std::string_view compiled_in_;
    std::vector<std::string> paths_;
};

class SourceCatalog {
public:
    /// `supplement` may be null.
    SourceCatalog(const DwarfHandle& file, const DwarfHandle* supplement)
        : file_{file}, supplement_{supplement} {}

    UnitFiles& files_of(Dwarf_CU* unit);

    /// The function of which `instance` is an inlined or a physical copy.
    const Subprogram& function_of(Dwarf_Die instance);

    /// Where the caller calls an inlined function.
    SourcePlace call_place(Dwarf_Die inlined);

private:
    struct FortranProcedure {
        std::string scoped_name;
        std::string symbol;  ///< gfortran's for a module procedure, which it leaves out for private ones
    };
    using FortranProcedures = std::unordered_map<const void*, FortranProcedure>;  ///< as `functions_`

    Subprogram describe(Dwarf_Die function);
    std::string_view file_named_by(Dwarf_Attribute number);
    const FortranProcedure* fortran_procedure(Dwarf_Die function);
    void list_procedures(Dwarf_Die parent, const std::string& scope, int depth,
                         FortranProcedures& list) const;
    Bytes shared_strings() const {
        return supplement_ != nullptr ? supplement_->line_sections().strings : Bytes{};
    }

    const DwarfHandle& file_;
    const DwarfHandle* supplement_;
    std::unordered_map<Dwarf_CU*, UnitFiles> units_;
    std::unordered_map<const void*, Subprogram> functions_;        ///< by the place of their entry in memory
    std::unordered_map<Dwarf_CU*, FortranProcedures> procedures_;  ///< empty for units in other languages
};

}  // namespace mpiprof
