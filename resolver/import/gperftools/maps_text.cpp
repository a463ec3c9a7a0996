#include "resolver/import/gperftools/maps_text.hpp"

#include <algorithm>

#include "resolver/import/recorded_loads.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/gperftools_part.hpp"

namespace mpiprof {
namespace {

struct MapsLine {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    FileOffset offset{};
    std::string path;
};

/// Takes the text up to `separator`, and the spaces behind it.
std::string_view take_field(std::string_view& line, char separator = ' ') {
    const std::string_view field = line.substr(0, line.find(separator));
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ', field.size() + 1)));
    return field;
}

/// "00400000-00fcb000 r-xp 00000000 00:00 21306940    /path", where it is executable.
std::optional<MapsLine> parse_code_line(std::string_view line) {
    const auto begin = parse_integer<std::uint64_t>(take_field(line, '-'), 16);
    const auto end = parse_integer<std::uint64_t>(take_field(line), 16);
    const std::string_view rights = take_field(line);
    const auto offset = parse_integer<std::uint64_t>(take_field(line), 16);
    take_field(line);  // the device
    take_field(line);  // the inode
    if (!begin || !end || !offset || *begin >= *end || rights.find('x') == std::string_view::npos)
        return std::nullopt;
    return MapsLine{*begin, *end, FileOffset{*offset}, std::string{line}};
}

std::vector<MapsLine> parse_code_lines(std::string_view text) {
    constexpr std::string_view build_key = "build=";
    constexpr std::string_view build_variable = "$build";
    constexpr std::size_t max_path_size = 4096;
    std::vector<MapsLine> lines;
    std::string_view build;
    // A last line without its newline may have lost the end of its path.
    for (std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
        line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
        if (line.starts_with(build_key)) build = line.substr(build_key.size(), max_path_size);
        if (auto code = parse_code_line(line)) {
            if (code->path.starts_with(build_variable)) code->path.replace(0, build_variable.size(), build);
            lines.push_back(std::move(*code));
        }
    }
    return lines;
}

/// A process has an image for each exec. The profile's is the one that had its files where the lines do.
const ProcessImage* image_behind(const std::vector<MapsLine>& lines, const ProfileSource& source) {
    const auto is_listed = [&](const Load& load) {
        return std::ranges::any_of(load.segments, [&](const LoadedSegment& segment) {
            const std::uint64_t address = load.bias + segment.address;
            return std::ranges::any_of(lines, [&](const MapsLine& line) {
                return line.begin <= address && address < line.end && line.path.starts_with(load.path);
            });
        });
    };
    if (lines.empty()) return last_image(source.images, source.pid);
    for (auto image = source.images.rbegin(); image != source.images.rend(); ++image) {
        if (image->pid == source.pid && !image->loads.empty() && is_listed(image->loads.front()))
            return &*image;
    }
    return nullptr;
}

}  // namespace

AddressSpace read_maps_text(std::string_view text, const ProfileSource& source, Interner& tables) {
    const std::vector<MapsLine> lines = parse_code_lines(text);
    AddressSpace space;
    std::map<std::string_view, std::shared_ptr<MappedModule>> modules;
    for (const MapsLine& line : lines) {
        std::shared_ptr<MappedModule>& mapped = modules[line.path];
        if (!mapped) {
            Module module = module_for_mapping(line.path, source.pid);
            module.evidence.profiled_ns = source.modified_ns;
            identify_module(module, source.images, source.pid);
            mapped = std::make_shared<MappedModule>(std::move(module));
        }
        mapped->add_extent({line.offset, line.end - line.begin});
        if (source.keeps_idle_modules) mapped->id(tables);
        space.map({line.begin, line.end, line.offset, mapped});
    }
    const ProcessImage* const image = image_behind(lines, source);
    if (image == nullptr) return space;
    if (text.ends_with(no_unloads_line)) {
        space.map_known(recorded_address_space(*image));
    } else {
        space.map_all(recorded_address_space(*image));
    }
    return space;
}

}  // namespace mpiprof
