#include "resolver/elf/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <optional>

#include "resolver/elf/dwarf/scope_walk.hpp"
#include "resolver/elf/relocations.hpp"

namespace mpiprof {
namespace {

/// The code of each unit, by the unit's offset.
using ListedRanges = std::map<std::uint64_t, std::vector<AddressRange>>;

/// One set of .debug_aranges. One of a form that is not known here is left out.
void read_range_set(Cursor& section, const CodeExtent& code, ListedRanges& listed) {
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
        if (size != 0 && code.contains(ElfAddress{begin}))
            ranges.push_back({ElfAddress{begin}, ElfAddress{begin + size}});
    }
}

/// Asking a unit for its code makes libdw parse all its abbreviations, and the C library has 4,000 units.
ListedRanges listed_ranges(const ElfFile& file, const CodeExtent& code) {
    const ElfSection* const section = file.section(".debug_aranges");
    if (section == nullptr) return {};
    try {
        const SectionBytes contents = file.read(*section);
        ListedRanges listed;
        for (Cursor cursor{contents.bytes}; !cursor.at_end();) read_range_set(cursor, code, listed);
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
std::vector<UnitCode> units_with_code(Dwarf* dwarf, const ListedRanges& listed, const CodeExtent& code) {
    std::vector<UnitCode> units;
    Dwarf_Die root;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
        if (root.addr == nullptr) continue;  // of a version that libdw does not know
        std::vector<AddressRange> ranges;
        if (const auto own = listed.find(dwarf_dieoffset(&root) - dwarf_cuoffset(&root));
            own != listed.end()) {
            ranges = own->second;
        } else {
            for_each_range(root, [&](AddressRange range) { ranges.push_back(range); });
        }
        std::erase_if(ranges, [&](AddressRange range) { return !code.contains(range.begin); });
        if (!ranges.empty()) units.push_back({root, std::move(ranges)});
    }
    return units;
}

/// The indexes of the unit's addresses. Several units describe a template's code; the linker kept the first.
std::vector<std::size_t> claim_for_unit(std::span<const AddressRange> ranges,
                                        std::span<const ElfAddress> addresses, std::vector<bool>& claimed) {
    std::vector<std::size_t> indexes;
    for (const AddressRange& range : ranges) {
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

/// The offset behind the last unit that these addresses need. An address that no listed unit holds may lie in
/// any of the others, unless it is a stub of the linker's.
std::uint64_t end_of_needed_units(const ElfFile& file, const ListedRanges& listed,
                                  std::span<const ElfAddress> addresses) {
    std::vector<bool> claimed(addresses.size());
    std::uint64_t end = 0;
    bool is_needed = false;
    for (const auto& [offset, ranges] : listed) {
        if (is_needed) end = offset;
        is_needed = !claim_for_unit(ranges, addresses, claimed).empty();
    }
    for (std::size_t index = 0; index < addresses.size() && !is_needed; ++index)
        is_needed = !claimed[index] && !lies_in_plt(file, addresses[index]);
    return is_needed ? UINT64_MAX : end;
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

/// The units of a file up to some offset, or all of them.
struct OpenUnits {
    std::vector<std::string>& defects;
    const CodeExtent& code;
    DwarfHandle file;
    SourceCatalog catalog;
    std::vector<UnitCode> units;

    OpenUnits(const std::shared_ptr<const ElfFile>& main, const DwarfHandle* supplement,
              const CodeExtent& extent, const ListedRanges& listed, std::uint64_t end,
              std::vector<std::string>& noted)
        : defects{noted}, code{extent}, file{main, noted, end}, catalog{file, supplement} {
        if (file.get() == nullptr) return;
        if (supplement != nullptr) dwarf_setalt(file.get(), supplement->get());
        units = units_with_code(file.get(), listed, code);
    }

    bool has_all() const { return file.units_end() == UINT64_MAX; }

    void note(const std::string& defect) {
        if (std::ranges::find(defects, defect) == defects.end()) defects.push_back(defect);
    }

    /// With split DWARF the unit is a skeleton, and its entries lie in a .dwo file.
    Dwarf_Die entries_of(Dwarf_Die root) {
        std::uint8_t type = 0;
        Dwarf_Die split{};
        dwarf_cu_info(root.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
        if (type != DW_UT_skeleton) return root;
        if (split.addr != nullptr) return split;
        note(
            "its .dwo files are neither where they were compiled nor beside it, so inlined calls are unknown");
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
        const ScopeWalk scopes{entries_of(unit.root), addresses, code, catalog};
        for (std::size_t own = 0; own < indexes.size(); ++own) {
            const LineRow& row = rows[own];
            const SourcePlace place =
                row.found ? SourcePlace{files.path(row.file), row.line, row.column} : SourcePlace{};
            stacks[indexes[own]] = stack_from(scopes.answer(own), place);
        }
    }

    std::vector<SourceStack> look_up(std::span<const ElfAddress> addresses) {
        std::vector<SourceStack> stacks(addresses.size());
        std::vector<bool> claimed(addresses.size());
        for (const UnitCode& unit : units) {
            const std::vector<std::size_t> indexes = claim_for_unit(unit.ranges, addresses, claimed);
            if (!indexes.empty()) look_up(unit, addresses, indexes, stacks);
        }
        return stacks;
    }
};

}  // namespace

/// Unpacking the units takes most of a small report's time, so at first it stops behind those that are
/// needed.
struct DebugInfo::State {
    std::shared_ptr<const ElfFile> file;
    std::vector<std::string> defects{};
    std::optional<DwarfHandle> supplement{};
    CodeExtent code = code_extent_of(*file);
    ListedRanges listed = listed_ranges(*file, code);
    std::list<OpenUnits> opened{};  ///< the last has the most; answers may point into the one before

    OpenUnits& open(std::uint64_t end) {
        return opened.emplace_back(file, supplement ? &*supplement : nullptr, code, listed, end, defects);
    }
};

DebugInfo::DebugInfo(const std::shared_ptr<const ElfFile>& file, std::shared_ptr<const ElfFile> supplement)
    : state_{new State{file}} {
    if (supplement) state_->supplement.emplace(std::move(supplement), state_->defects);
}

DebugInfo::~DebugInfo() = default;

std::vector<SourceStack> DebugInfo::look_up(std::span<const ElfAddress> addresses) {
    std::list<OpenUnits>& opened = state_->opened;
    if (!opened.empty() && opened.back().has_all()) return opened.back().look_up(addresses);
    const std::uint64_t end = end_of_needed_units(*state_->file, state_->listed, addresses);
    if (end == 0) return std::vector<SourceStack>(addresses.size());

    OpenUnits& units = opened.empty() ? state_->open(end) : opened.back();
    if (end <= units.file.units_end()) {
        std::vector<SourceStack> stacks = units.look_up(addresses);
        // After link-time optimization, units refer to later ones.
        if (units.has_all() || !units.catalog.has_lost_reference()) return stacks;
    }
    return state_->open(UINT64_MAX).look_up(addresses);
}

const std::vector<std::string>& DebugInfo::defects() const {
    return state_->defects;
}

}  // namespace mpiprof
