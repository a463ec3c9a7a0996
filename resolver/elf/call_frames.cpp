#include "resolver/elf/call_frames.hpp"

#include <algorithm>

#include "resolver/elf/frame_entries.hpp"

namespace mpiprof {
namespace {

/// Finds the code of descriptions, reading a common entry once for those that follow each other.
class DescribedRanges {
public:
    explicit DescribedRanges(const FrameSection& section) : section_{section} {}

    std::optional<AddressRange> of(const FrameEntry& entry) {
        if (!entry.common_entry) return std::nullopt;
        try {
            const AddressRange range = read_description(section_, entry, common(*entry.common_entry)).range;
            // A linker leaves the descriptions of discarded functions at address 0.
            if (value(range.begin) != 0 && range.begin < range.end) return range;
        } catch (const MalformedInput&) {  // NOLINT(bugprone-empty-catch): it costs one function its rules
        }
        return std::nullopt;
    }

private:
    const CommonFrameEntry& common(std::size_t offset) {
        if (offset != common_offset_) common_ = read_common_entry(section_, offset);
        common_offset_ = offset;
        return common_;
    }

    const FrameSection& section_;
    std::optional<std::size_t> common_offset_;
    CommonFrameEntry common_;
};

/// Nothing at the end of the section, or where damage hides the way to the next entry.
std::optional<FrameEntry> next_frame_entry(const FrameSection& section, std::size_t offset) {
    if (offset == section.bytes.size()) return std::nullopt;
    try {
        return read_frame_entry(section, offset);
    } catch (const MalformedInput&) {
        return std::nullopt;
    }
}

struct SearchRow {
    std::int32_t code;
    std::int32_t description;
};

/// Every linker writes the table in one encoding: a count of four bytes, and rows relative to the section.
void attach_search_table(FrameSection& frames, const ElfFile& file) {
    constexpr std::string_view usual_start = "\x01\x1b\x03\x3b";
    const ElfSection* const section = file.section(".eh_frame_hdr");
    const Bytes bytes = section != nullptr ? file.contents(*section) : Bytes{};
    if (!as_text(bytes).starts_with(usual_start) || bytes.size() < 12) return;
    Cursor cursor{bytes.subspan(8)};
    const auto count = cursor.read<std::uint32_t>();
    if (count > cursor.remaining() / sizeof(SearchRow)) return;
    frames.search_table = cursor.take(count, sizeof(SearchRow));
    frames.table_base = section->address;
}

}  // namespace

CallFrames::CallFrames(std::vector<FrameSection> sections)
    : sections_{std::move(sections)}, entries_{index(Sections::without_table)} {}

std::vector<CallFrames::Entry> CallFrames::index(Sections chosen) const {
    std::vector<Entry> entries;
    for (std::size_t section = 0; section < sections_.size(); ++section) {
        if (chosen == Sections::without_table && !sections_[section].search_table.empty()) continue;
        DescribedRanges ranges{sections_[section]};
        std::size_t offset = 0;
        while (const std::optional<FrameEntry> entry = next_frame_entry(sections_[section], offset)) {
            if (const auto range = ranges.of(*entry)) entries.push_back({*range, section, offset});
            offset = entry->end;
        }
    }
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.range.begin; });
    const auto overlaps = [](const Entry& kept, const Entry& next) {
        return next.range.begin < kept.range.end;
    };
    entries.erase(std::unique(entries.begin(), entries.end(), overlaps), entries.end());
    return entries;
}

/// The table only leads to a description. What that covers is read from the description itself.
std::optional<CallFrames::Entry> CallFrames::search(std::size_t section, ElfAddress address) const {
    const FrameSection& frames = sections_[section];
    const auto row = [&](std::size_t number) {
        return Cursor{frames.search_table.subspan(number * sizeof(SearchRow))}.read<SearchRow>();
    };
    const auto absolute = [&](std::int64_t distance) {
        return value(frames.table_base) + static_cast<std::uint64_t>(distance);
    };
    std::size_t before = 0;  // the rows that start at or before the address
    for (std::size_t end = frames.search_table.size() / sizeof(SearchRow); before < end;) {
        const std::size_t middle = (before + end) / 2;
        if (absolute(row(middle).code) <= value(address)) {
            before = middle + 1;
        } else {
            end = middle;
        }
    }
    // An empty function shares its start with the next one.
    for (std::size_t number = before; number > 0 && row(number - 1).code == row(before - 1).code; --number) {
        const std::size_t offset = absolute(row(number - 1).description) - value(frames.address);
        const std::optional<FrameEntry> entry = next_frame_entry(frames, offset);
        const std::optional<AddressRange> range = entry ? DescribedRanges{frames}.of(*entry) : std::nullopt;
        if (range && range->contains(address)) return Entry{*range, section, offset};
    }
    return std::nullopt;
}

std::optional<CallFrames::Entry> CallFrames::entry_at(ElfAddress address) const {
    for (std::size_t section = 0; section < sections_.size(); ++section) {
        if (const std::optional<Entry> entry = search(section, address)) return entry;
    }
    const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                            [&](const Entry& entry) { return entry.range.end <= address; });
    if (found == entries_.end() || !found->range.contains(address)) return std::nullopt;
    return *found;
}

std::vector<AddressRange> CallFrames::ranges() const {
    std::vector<AddressRange> result;
    for (const Entry& entry : index(Sections::all)) result.push_back(entry.range);
    return result;
}

std::optional<AddressRange> CallFrames::range_at(ElfAddress address) const {
    const std::optional<Entry> entry = entry_at(address);
    return entry ? std::optional{entry->range} : std::nullopt;
}

std::optional<FrameRules> CallFrames::rules_at(ElfAddress address) const {
    const std::optional<Entry> found = entry_at(address);
    if (!found) return std::nullopt;
    const FrameSection& section = sections_[found->section];
    try {
        const FrameEntry entry = read_frame_entry(section, found->offset).value();
        const CommonFrameEntry common = read_common_entry(section, entry.common_entry.value());
        return run_frame_program(common, read_description(section, entry, common), address);
    } catch (const MalformedInput&) {
        return std::nullopt;
    }
}

std::vector<FrameSection> frame_sections(const ElfFile& file) {
    const bool narrow = file.architecture() == Architecture::x86 || file.architecture() == Architecture::arm;
    const std::uint8_t address_size = narrow ? 4 : 8;
    std::vector<FrameSection> sections;
    for (const std::string_view name : {".eh_frame", ".debug_frame"}) {
        const ElfSection* section = file.section(name);
        if (section == nullptr || !section->has_bytes) continue;
        sections.push_back({file.contents(*section), section->address, name == ".eh_frame", address_size});
        if (name == ".eh_frame") attach_search_table(sections.back(), file);
    }
    return sections;
}

std::vector<AddressRange> function_ranges(const ElfFile& file) {
    return CallFrames{frame_sections(file)}.ranges();
}

}  // namespace mpiprof
