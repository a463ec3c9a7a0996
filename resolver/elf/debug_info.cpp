#include "resolver/elf/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>
#include <unordered_map>

#include "resolver/elf/dwarf/scope_walk.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// The code of each unit, by the unit's offset.
using ListedRanges = std::unordered_map<std::uint64_t, std::vector<AddressRange>>;

/// One set of .debug_aranges. One of a form that is not known here is left out.
void read_range_set(Cursor& section, ListedRanges& listed) {
    constexpr std::uint32_t marks_64_bit_format = 0xffffffff;
    const auto length = section.read<std::uint32_t>();
    if (length == marks_64_bit_format) return section.skip(section.read<std::uint64_t>());
    Cursor set{section.take(length)};
    const auto version = set.read<std::uint16_t>();
    const auto unit = set.read<std::uint32_t>();
    const auto address_size = set.read<std::uint8_t>();
    const auto segment_size = set.read<std::uint8_t>();
    if (version != 2 || address_size != sizeof(std::uint64_t) || segment_size != 0) return;
    set.skip(4);  // the pairs are aligned
    std::vector<AddressRange>& ranges = listed[unit];
    while (!set.at_end()) {
        const auto [begin, size] = set.read<std::array<std::uint64_t, 2>>();
        if (size != 0) ranges.push_back({ElfAddress{begin}, ElfAddress{begin + size}});
    }
}

/// Asking a unit for its code makes libdw parse all its abbreviations, and the C library has 4,000 units.
ListedRanges listed_ranges(const ElfFile& file) {
    const ElfSection* const section = file.section(".debug_aranges");
    if (section == nullptr) return {};
    try {
        const SectionBytes contents = file.read(*section);
        ListedRanges listed;
        for (Cursor cursor{contents.bytes}; !cursor.at_end();) read_range_set(cursor, listed);
        return listed;
    } catch (const MalformedInput&) {
        return {};  // the units have the same information
    }
}

struct UnitCode {
    Dwarf_Die root;
    std::vector<AddressRange> ranges;
};

/// Clang writes no .debug_aranges, so a file may list only some of its units there.
std::vector<UnitCode> units_with_code(Dwarf* dwarf, ListedRanges listed, const CodeExtent& code) {
    std::vector<UnitCode> units;
    Dwarf_Die root;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
        if (root.addr == nullptr) continue;  // of a version that libdw does not know
        std::vector<AddressRange> ranges;
        if (const auto own = listed.find(dwarf_dieoffset(&root) - dwarf_cuoffset(&root));
            own != listed.end()) {
            ranges = std::move(own->second);
        } else {
            for_each_range(root, [&](AddressRange range) { ranges.push_back(range); });
        }
        std::erase_if(ranges, [&](AddressRange range) { return !code.contains(range.begin); });
        if (!ranges.empty()) units.push_back({root, std::move(ranges)});
    }
    return units;
}

/// The indexes of the unit's addresses. Several units describe a template's code; the linker kept the first.
std::vector<std::size_t> claim_for_unit(const UnitCode& unit, std::span<const ElfAddress> addresses,
                                        std::vector<bool>& claimed) {
    std::vector<std::size_t> indexes;
    for (const AddressRange& range : unit.ranges) {
        auto index =
            static_cast<std::size_t>(std::ranges::lower_bound(addresses, range.begin) - addresses.begin());
        for (; index < addresses.size() && addresses[index] < range.end; ++index) {
            if (!claimed[index]) indexes.push_back(index);
            claimed[index] = true;
        }
    }
    std::ranges::sort(indexes);
    return indexes;
}

SourceStack stack_from(const ScopeWalk::Answer& answer, SourcePlace place) {
    SourceStack stack{.code = answer.code, .entry = answer.entry};
    std::size_t depth = 0;
    for (const Scope* scope = answer.innermost; scope != nullptr; scope = scope->caller) ++depth;
    stack.frames.reserve(depth);
    if (depth == 0 && !place.file.empty()) stack.frames.push_back({nullptr, place});
    for (const Scope* scope = answer.innermost; scope != nullptr; scope = scope->caller) {
        stack.frames.push_back({scope->function, place});
        place = scope->call;
    }
    return stack;
}

std::string_view text_attribute(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    const char* const text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
    return text != nullptr ? text : "";
}

void count_inlined(Dwarf_Die& parent, std::map<std::string, std::uint32_t>& copies, int depth = 0) {
    constexpr int deepest = 200;
    Dwarf_Die entry;
    for (bool has_more = depth < deepest && dwarf_child(&parent, &entry) == 0; has_more;
         has_more = dwarf_siblingof(&entry, &entry) == 0) {
        if (dwarf_tag(&entry) == DW_TAG_inlined_subroutine) {
            const std::string_view symbol = text_attribute(entry, DW_AT_linkage_name);
            ++copies[std::string{symbol.empty() ? text_attribute(entry, DW_AT_name) : symbol}];
        }
        count_inlined(entry, copies, depth + 1);
    }
}

bool libdw_reads_packages() {
    unsigned major = 0;
    unsigned minor = 0;
    char dot = 0;
    std::istringstream{dwfl_version(nullptr)} >> major >> dot >> minor;
    return major > 0 || minor >= 191;
}

Problem split_units_warning(const std::string& path) {
    const std::string what = "inlined calls in " + path + " are unknown";
    const std::string package = path + ".dwp";
    std::error_code ignored;
    if (!std::filesystem::exists(package, ignored)) {
        return {what, "its .dwo files are neither where they were compiled nor beside it",
                "copy them into its folder, or rebuild it without -gsplit-dwarf"};
    }
    if (libdw_reads_packages()) {
        return {what, package + " is of another build, or damaged",
                "pack it again: llvm-dwp -e " + shell_quote(path) + " -o " + shell_quote(package)};
    }
    return {what, "they are in " + package + ", which elfutils " + dwfl_version(nullptr) + " cannot read",
            "copy the .dwo files into its folder, or use the release of mpiprof, which has a newer elfutils"};
}

}  // namespace

struct DebugInfo::State {
    std::string path;
    std::vector<std::string> defects;
    CodeExtent code;
    std::unique_ptr<DwarfHandle> supplement;
    DwarfHandle file;
    SourceCatalog catalog{file, supplement.get()};
    std::vector<UnitCode> units;
    bool lacks_split_units = false;

    State(const std::shared_ptr<const ElfFile>& main, std::shared_ptr<const ElfFile> shared)
        : path{main->path()},
          code{code_extent_of(*main)},
          supplement{shared ? std::make_unique<DwarfHandle>(std::move(shared), defects) : nullptr},
          file{main, defects} {
        if (file.get() == nullptr) return;
        if (supplement) dwarf_setalt(file.get(), supplement->get());
        units = units_with_code(file.get(), listed_ranges(*main), code);
    }

    void note(const std::string& defect) {
        if (std::ranges::find(defects, defect) == defects.end()) defects.push_back(defect);
    }

    /// With split DWARF the unit is a skeleton, and its entries lie in a .dwo or .dwp file.
    Dwarf_Die entries_of(Dwarf_Die root) {
        std::uint8_t type = 0;
        Dwarf_Die split{};
        dwarf_cu_info(root.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
        if (type != DW_UT_skeleton) return root;
        if (split.addr != nullptr) return split;
        lacks_split_units = true;
        return root;
    }

    std::vector<LineRow> rows_of(const UnitFiles& files, std::span<const ElfAddress> addresses) {
        try {
            return find_line_rows(files.header(), addresses, code);
        } catch (const MalformedInput&) {
            note("a line table is damaged");
            return std::vector<LineRow>(addresses.size());
        }
    }

    void look_up(const UnitCode& unit, std::span<const ElfAddress> all, std::span<const std::size_t> indexes,
                 std::span<SourceStack> stacks) {
        std::vector<ElfAddress> addresses;
        for (const std::size_t index : indexes) addresses.push_back(all[index]);
        UnitFiles& files = catalog.files_of(unit.root.cu);
        const std::vector<LineRow> rows = rows_of(files, addresses);
        Dwarf_Die entries = entries_of(unit.root);
        const ScopeWalk scopes{entries, addresses, code, catalog};
        const std::string_view producer = text_attribute(entries, DW_AT_producer);
        for (std::size_t own = 0; own < indexes.size(); ++own) {
            const LineRow& row = rows[own];
            const SourcePlace place =
                row.found ? SourcePlace{files.path(row.file), row.line, row.column} : SourcePlace{};
            stacks[indexes[own]] = stack_from(scopes.answer(own), place);
            stacks[indexes[own]].producer = producer;
        }
    }
};

DebugInfo::DebugInfo(const std::shared_ptr<const ElfFile>& file, std::shared_ptr<const ElfFile> supplement)
    : state_{std::make_unique<State>(file, std::move(supplement))} {}

DebugInfo::~DebugInfo() = default;

std::vector<SourceStack> DebugInfo::look_up(std::span<const ElfAddress> addresses) {
    std::vector<SourceStack> stacks(addresses.size());
    std::vector<bool> claimed(addresses.size());
    for (const UnitCode& unit : state_->units) {
        const std::vector<std::size_t> indexes = claim_for_unit(unit, addresses, claimed);
        if (!indexes.empty()) state_->look_up(unit, addresses, indexes, stacks);
    }
    return stacks;
}

std::map<std::string, std::uint32_t> DebugInfo::inlined_copies() {
    std::map<std::string, std::uint32_t> copies;
    for (const UnitCode& unit : state_->units) {
        Dwarf_Die entries = state_->entries_of(unit.root);
        count_inlined(entries, copies);
    }
    return copies;
}

std::vector<Problem> DebugInfo::warnings() const {
    const std::string& path = state_->path;
    std::vector<Problem> warnings;
    if (!state_->defects.empty()) {
        warnings.push_back(
            {.what = "the debug information in " + path + " is incomplete",
             .cause = join(state_->defects, "\n"),
             .remedy = "fetch or copy it again with all its parts, or rebuild it with plain -g"});
    }
    if (state_->lacks_split_units) warnings.push_back(split_units_warning(path));
    return warnings;
}

}  // namespace mpiprof
