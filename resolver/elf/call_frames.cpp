#include "resolver/elf/call_frames.hpp"

#include <algorithm>

namespace mpiprof {
namespace {

/// The entries and the search table, each at its address.
class SectionMemory final : public ThreadMemory {
public:
    explicit SectionMemory(const FrameSection& section)
        : ThreadMemory{value(section.address), section.bytes},
          header_{section.table.address, section.header} {}

private:
    Bytes fetch(Word address, std::size_t size) const override { return header_.bytes_at(address, size); }

    CopiedMemory header_;
};

AddressRange range_of(const FrameDescription& description) {
    return {ElfAddress{description.begin}, ElfAddress{description.end}};
}

void attach_search_table(FrameSection& frames, const ElfFile& file) {
    const ElfSection* const section = file.section(".eh_frame_hdr");
    if (section == nullptr) return;
    const CopiedMemory header{value(section->address), file.contents(*section)};
    frames.header = header.window();
    frames.table = read_search_table(header, header.start(), frames.header.size()).value_or(SearchTable{});
}

}  // namespace

CallFrames::CallFrames(std::vector<FrameSection> sections)
    : sections_{std::move(sections)}, entries_{index(Sections::without_table)} {}

std::vector<CallFrames::Entry> CallFrames::index(Sections chosen) const {
    std::vector<Entry> entries;
    for (std::size_t section = 0; section < sections_.size(); ++section) {
        if (chosen == Sections::without_table && sections_[section].table.rows != 0) continue;
        const CopiedMemory memory{value(sections_[section].address), sections_[section].bytes};
        for_each_description(memory, sections_[section].format,
                             [&](Word address, const FrameDescription& description) {
                                 entries.push_back({range_of(description), section, address});
                             });
    }
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.range.begin; });
    const auto overlaps = [](const Entry& kept, const Entry& next) {
        return next.range.begin < kept.range.end;
    };
    entries.erase(std::unique(entries.begin(), entries.end(), overlaps), entries.end());
    return entries;
}

std::optional<FrameDescription> CallFrames::description_at(ElfAddress address) const {
    for (const FrameSection& section : sections_) {
        if (auto found =
                find_description(SectionMemory{section}, section.table, value(address), section.format))
            return found;
    }
    const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                            [&](const Entry& entry) { return entry.range.end <= address; });
    if (found == entries_.end() || !found->range.contains(address)) return std::nullopt;
    const FrameSection& section = sections_[found->section];
    return read_description(SectionMemory{section}, found->address, section.format);
}

std::vector<AddressRange> CallFrames::ranges() const {
    std::vector<AddressRange> result;
    for (const Entry& entry : index(Sections::all)) result.push_back(entry.range);
    return result;
}

std::optional<AddressRange> CallFrames::range_at(ElfAddress address) const {
    const std::optional<FrameDescription> description = description_at(address);
    return description ? std::optional{range_of(*description)} : std::nullopt;
}

std::optional<FrameRules> CallFrames::rules_at(ElfAddress address) const {
    const std::optional<FrameDescription> description = description_at(address);
    return description ? run_frame_program(*description, value(address)) : std::nullopt;
}

std::vector<FrameSection> frame_sections(const ElfFile& file) {
    const bool narrow = file.architecture() == Architecture::x86 || file.architecture() == Architecture::arm;
    const std::uint8_t address_size = narrow ? 4 : 8;
    std::vector<FrameSection> sections;
    for (const std::string_view name : {".eh_frame", ".debug_frame"}) {
        const ElfSection* section = file.section(name);
        if (section == nullptr || !section->has_bytes) continue;
        const bool is_eh_frame = name == ".eh_frame";
        const ElfAddress address = is_eh_frame ? section->address : ElfAddress{};
        sections.push_back({file.contents(*section), address, {is_eh_frame, address_size}});
        if (is_eh_frame) attach_search_table(sections.back(), file);
    }
    return sections;
}

std::vector<AddressRange> function_ranges(const ElfFile& file) {
    return CallFrames{frame_sections(file)}.ranges();
}

}  // namespace mpiprof
