#include "resolver/elf/dwarf/source_catalog.hpp"

#include <dwarf.h>

#include <optional>

namespace mpiprof {
namespace {

/// Calls `visit` for each attribute: one pass, where each dwarf_attr() would start anew.
template <class Visit>
void for_each_attribute(Dwarf_Die& die, Visit visit) {
    const auto relay = [](Dwarf_Attribute* attribute, void* visitor) {
        (*static_cast<Visit*>(visitor))(*attribute);
        return int{DWARF_CB_OK};
    };
    dwarf_getattrs(&die, relay, &visit, 0);
}

std::uint32_t small_number(Dwarf_Attribute& attribute) {
    Dwarf_Word number = 0;
    return dwarf_formudata(&attribute, &number) == 0 ? static_cast<std::uint32_t>(number) : 0;
}

/// Empty for no attribute. libdw cannot open a dwz file that holds nothing but strings.
std::string_view text_of(Dwarf_Attribute* attribute, Bytes shared_strings) {
    if (attribute == nullptr || attribute->form != DW_FORM_GNU_strp_alt) {
        const char* const text = dwarf_formstring(attribute);
        return text != nullptr ? text : "";
    }
    std::uint8_t offset_size = 0;
    dwarf_cu_info(attribute->cu, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &offset_size);
    Dwarf_Attribute number = *attribute;
    number.form = offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
    Dwarf_Word offset = 0;
    if (dwarf_formudata(&number, &offset) != 0 || offset >= shared_strings.size()) return {};
    return Cursor{shared_strings.subspan(offset)}.c_string();  // DwarfHandle has seen the last one end
}

/// What the entries of one function say. The first to say something is the most specific.
struct FunctionAttributes {
    std::optional<Dwarf_Attribute> linkage_name;
    std::optional<Dwarf_Attribute> name;
    std::optional<Dwarf_Attribute> file;
    std::uint32_t line = 0;
    std::optional<Dwarf_Attribute> more;  ///< leads to the abstract instance, or to the declaration

    void take(Dwarf_Attribute& attribute) {
        const unsigned code = attribute.code;
        const bool is_linkage_name = code == DW_AT_linkage_name || code == DW_AT_MIPS_linkage_name;
        if (is_linkage_name && !linkage_name) linkage_name = attribute;
        if (code == DW_AT_name && !name) name = attribute;
        if (code == DW_AT_decl_file && !file) file = attribute;
        if (code == DW_AT_decl_line && line == 0) line = small_number(attribute);
        if (code == DW_AT_abstract_origin || code == DW_AT_specification) more = attribute;
    }
};

bool is_fortran(int language) {
    constexpr int fortran_2018 = 0x2d;  // not in the <dwarf.h> of elfutils 0.188
    return language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08 || language == fortran_2018;
}

}  // namespace

UnitFiles::UnitFiles(Dwarf_Die unit, const LineSections& sections, Bytes shared_strings) {
    Dwarf_Attribute attribute;  // a split unit has these two from its skeleton
    compiled_in_ = text_of(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute), shared_strings);
    Dwarf_Word offset = 0;
    if (dwarf_formudata(dwarf_attr_integrate(&unit, DW_AT_stmt_list, &attribute), &offset) != 0) return;
    try {
        header_ = read_line_header(sections, offset);
    } catch (const MalformedInput&) {
        return;
    }
    paths_.resize(header_.files.size());
}

std::string_view UnitFiles::path(std::uint64_t number) {
    if (number >= paths_.size()) return {};
    if (paths_[number].empty()) paths_[number] = source_path(header_, number, compiled_in_);
    return paths_[number];
}

UnitFiles& SourceCatalog::files_of(Dwarf_CU* unit) {
    if (const auto known = units_.find(unit); known != units_.end()) return known->second;
    Dwarf_Die root{};
    dwarf_cu_info(unit, nullptr, nullptr, &root, nullptr, nullptr, nullptr, nullptr);
    const bool is_shared = supplement_ != nullptr && dwarf_cu_getdwarf(unit) == supplement_->get();
    const LineSections& sections = (is_shared ? *supplement_ : file_).line_sections();
    return units_.try_emplace(unit, root, sections, shared_strings()).first->second;
}

const Subprogram& SourceCatalog::function_of(Dwarf_Die instance) {
    Dwarf_Attribute origin;
    Dwarf_Die shared;
    const bool is_inlined = dwarf_tag(&instance) == DW_TAG_inlined_subroutine;
    if (is_inlined && dwarf_formref_die(dwarf_attr(&instance, DW_AT_abstract_origin, &origin), &shared)) {
        instance = shared;
    }
    const auto [entry, is_new] = functions_.try_emplace(instance.addr);
    if (is_new) entry->second = describe(instance);
    return entry->second;
}

SourcePlace SourceCatalog::call_place(Dwarf_Die inlined) {
    SourcePlace place;
    for_each_attribute(inlined, [&](Dwarf_Attribute& attribute) {
        if (attribute.code == DW_AT_call_file) place.file = file_named_by(attribute);
        if (attribute.code == DW_AT_call_line) place.line = small_number(attribute);
        if (attribute.code == DW_AT_call_column) place.column = small_number(attribute);
    });
    return place;
}

Subprogram SourceCatalog::describe(Dwarf_Die function) {
    constexpr int max_references = 8;  // real chains have three; damaged ones may be circles
    FunctionAttributes found;
    for (int step = 0; step < max_references; ++step) {
        found.more.reset();
        for_each_attribute(function, [&](Dwarf_Attribute& attribute) { found.take(attribute); });
        if (!found.more || dwarf_formref_die(&*found.more, &function) == nullptr) break;
    }
    Subprogram result{.declared = {.file = found.file ? file_named_by(*found.file) : "", .line = found.line}};
    const FortranProcedure* const procedure = fortran_procedure(function);
    if (procedure != nullptr) result.scoped_name = procedure->scoped_name;
    if (found.linkage_name) {
        result.name = text_of(&*found.linkage_name, shared_strings());
    } else if (procedure != nullptr && !procedure->symbol.empty()) {
        result.name = procedure->symbol;
    } else if (found.name) {
        result.name = text_of(&*found.name, shared_strings());
    }
    return result;
}

std::string_view SourceCatalog::file_named_by(Dwarf_Attribute number) {
    return files_of(number.cu).path(small_number(number));
}

const SourceCatalog::FortranProcedure* SourceCatalog::fortran_procedure(Dwarf_Die function) {
    const auto [known, is_new] = procedures_.try_emplace(function.cu);
    Dwarf_Die unit;
    if (is_new && dwarf_diecu(&function, &unit, nullptr, nullptr) != nullptr &&
        is_fortran(dwarf_srclang(&unit)))
        list_procedures(unit, "", 0, known->second);
    const auto procedure = known->second.find(function.addr);
    return procedure != known->second.end() ? &procedure->second : nullptr;
}

void SourceCatalog::list_procedures(Dwarf_Die parent, const std::string& scope, int depth,
                                    FortranProcedures& list) const {
    constexpr int max_depth = 32;
    if (depth > max_depth) return;
    Dwarf_Die die;
    for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block) list_procedures(die, scope, depth + 1, list);
        if (tag != DW_TAG_module && tag != DW_TAG_subprogram) continue;
        Dwarf_Attribute attribute;
        const std::string_view name = text_of(dwarf_attr(&die, DW_AT_name, &attribute), shared_strings());
        FortranProcedure& procedure = list[die.addr];
        procedure.scoped_name = scope;
        if (scope.empty() || (!name.empty() && dwarf_hasattr(&die, DW_AT_artificial) == 0))
            procedure.scoped_name.append(scope.empty() ? "" : "::").append(name);
        if (dwarf_tag(&parent) == DW_TAG_module)
            procedure.symbol.append("__").append(scope).append("_MOD_").append(name);
        // A submodule may hold the body of a procedure that belongs to its module.
        const std::string_view symbol =
            text_of(dwarf_attr(&die, DW_AT_linkage_name, &attribute), shared_strings());
        const std::string module = scope.substr(0, scope.find('.'));
        if (module != scope && symbol.starts_with("__" + module + "_MOD_"))
            procedure.scoped_name = module + "::" + std::string{name};
        list_procedures(die, procedure.scoped_name, depth + 1, list);
    }
}

}  // namespace mpiprof
