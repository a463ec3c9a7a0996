#include "resolver/elf/call_frames.hpp"

#include <algorithm>
#include <unordered_map>

#include "resolver/elf/frame_entries.hpp"

namespace mpiprof {
namespace {

/// Finds the code of descriptions, reading each common entry once.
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
        if (const auto known = common_.find(offset); known != common_.end()) return known->second;
        return common_[offset] = read_common_entry(section_, offset);
    }

    const FrameSection& section_;
    std::unordered_map<std::size_t, CommonFrameEntry> common_;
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

}  // namespace

CallFrames::CallFrames(std::vector<FrameSection> sections) : sections_{std::move(sections)} {
    for (std::size_t section = 0; section < sections_.size(); ++section) index(section);
    std::ranges::stable_sort(entries_, {}, [](const Entry& entry) { return entry.range.begin; });
    const auto overlaps = [](const Entry& kept, const Entry& next) {
        return next.range.begin < kept.range.end;
    };
    entries_.erase(std::unique(entries_.begin(), entries_.end(), overlaps), entries_.end());
}

void CallFrames::index(std::size_t section) {
    DescribedRanges ranges{sections_[section]};
    std::size_t offset = 0;
    while (const std::optional<FrameEntry> entry = next_frame_entry(sections_[section], offset)) {
        if (const auto range = ranges.of(*entry)) entries_.push_back({*range, section, offset});
        offset = entry->end;
    }
}

std::vector<AddressRange> CallFrames::ranges() const {
    std::vector<AddressRange> result;
    result.reserve(entries_.size());
    for (const Entry& entry : entries_) result.push_back(entry.range);
    return result;
}

std::optional<FrameRules> CallFrames::rules_at(ElfAddress address) const {
    const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                            [&](const Entry& entry) { return entry.range.end <= address; });
    if (found == entries_.end() || !found->range.contains(address)) return std::nullopt;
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
        const Section* section = file.section(name);
        if (section == nullptr || !section->has_bytes) continue;
        sections.push_back({file.contents(*section), section->address, name == ".eh_frame", address_size});
    }
    return sections;
}

std::vector<AddressRange> function_ranges(const ElfFile& file) {
    return CallFrames{frame_sections(file)}.ranges();
}

}  // namespace mpiprof
