#include "resolver/elf/line_tables.hpp"

#include <map>

#include "resolver/elf/dwarf/line_program.hpp"

namespace mpiprof {

std::vector<SourceStack> LineTables::look_up(std::span<const ElfAddress> addresses) {
    const auto read = [&](std::string_view name) {
        const Section* const section = file_->section(name);
        return section != nullptr ? file_->read(*section) : SectionBytes{};
    };
    const SectionBytes lines = read(".debug_line");
    const SectionBytes strings = read(".debug_line_str");
    const LineSections sections{.lines = lines.bytes, .line_strings = strings.bytes};
    const CodeExtent code = code_extent_of(*file_);

    std::vector<SourceStack> stacks(addresses.size());
    LineSearch search{addresses};
    for (std::uint64_t offset = 0; offset < sections.lines.size() && !search.is_complete();) {
        const LineHeader bare = read_line_header(sections, offset, LineFiles::skipped);
        const std::span<const std::size_t> found = search.run(bare, code);
        const LineHeader header = found.empty() ? bare : read_line_header(sections, offset);
        std::map<std::uint32_t, std::string_view> paths;
        for (const std::size_t index : found) {
            const LineRow& row = search.rows[index];
            const auto [path, is_new] = paths.try_emplace(row.file);
            if (is_new) path->second = paths_.emplace_back(source_path(header, row.file, ""));
            if (!path->second.empty())
                stacks[index].frames = {{nullptr, {path->second, row.line, row.column}}};
        }
        offset = static_cast<std::uint64_t>(std::to_address(bare.program.end()) - sections.lines.data());
    }
    return stacks;
}

}  // namespace mpiprof
