#include "resolver/debuginfo/identity.hpp"

#include <algorithm>

#include "wrappers/rundir/code_hash.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t perf_id_digits = 40;
constexpr std::size_t md5_id_digits = 32;
constexpr std::size_t fast_id_digits = 16;  // lld's default

bool only_zeros(std::string_view digits) {
    return digits.find_first_not_of('0') == std::string_view::npos;
}

struct PageSize {
    std::uint64_t bytes;

    std::uint64_t down(std::uint64_t position) const { return position - position % bytes; }
    std::uint64_t up(std::uint64_t position) const { return down(position + bytes - 1); }
};

std::vector<PageSize> page_sizes(Architecture architecture) {
    if (architecture == Architecture::x86_64 || architecture == Architecture::x86) return {{4096}};
    return {{4096}, {16384}, {65536}};
}

/// Patching code, as UCX does to libc, splits a mapping into several.
std::vector<MappedExtent> joined_extents(std::span<const MappedExtent> extents) {
    std::vector<MappedExtent> sorted{extents.begin(), extents.end()};
    std::ranges::sort(sorted, {}, &MappedExtent::offset);
    std::vector<MappedExtent> joined;
    for (const MappedExtent& extent : sorted) {
        const std::uint64_t distance =
            joined.empty() ? 0 : value(extent.offset) - value(joined.back().offset);
        if (joined.empty() || distance > joined.back().size) {
            joined.push_back(extent);
        } else {
            joined.back().size = std::max(joined.back().size, distance + extent.size);
        }
    }
    return joined;
}

/// Where the last section ends that starts in `range`.
ElfAddress end_of_sections(const ElfFile& file, AddressRange range) {
    ElfAddress end = range.begin;
    for (const ElfSection& section : file.sections()) {
        if (section.allocated && section.name != ".tbss" && range.contains(section.address)) {
            end = std::max(end, ElfAddress{value(section.address) + section.size});
        }
    }
    return end;
}

/// The loader first maps the room for all segments, with the rights of the first, and perf records that.
bool is_whole_image(const ElfFile& file, const MappedExtent& extent, PageSize page) {
    if (value(extent.offset) != 0 || file.segments().empty()) return false;
    const Segment& first = file.segments().front();
    const Segment& last = file.segments().back();
    const ElfAddress end = end_of_sections(file, {first.address, ElfAddress{UINT64_MAX}});
    if (first.executable && extent.size == page.up(value(end)) - page.down(value(first.address))) return true;
    // Before Linux 5.8, an executable stack made every readable mapping executable.
    return file.has_code() && extent.size == page.up(value(last.offset) + last.file_size);
}

bool is_code_mapping(const ElfFile& file, const MappedExtent& extent, PageSize page) {
    bool begins = false;
    bool ends = false;
    for (const Segment& segment : file.segments()) {
        if (!segment.executable) continue;
        begins |= page.down(value(segment.offset)) == value(extent.offset);
        ends |= page.up(value(segment.offset) + segment.file_size) == value(extent.offset) + extent.size;
    }
    return begins && ends;
}

/// The build-id and the ELF header may share a segment with the code, so sections are the finer measure.
std::vector<AddressRange> instruction_ranges(const ElfFile& file) {
    std::vector<AddressRange> ranges;
    for (const ElfSection& section : file.sections()) {
        if (!section.allocated || !section.executable || section.size == 0) continue;
        ranges.push_back({section.address, ElfAddress{value(section.address) + section.size}});
    }
    return ranges;
}

}  // namespace

bool same_build_id(std::string_view recorded, std::string_view actual) {
    if (only_zeros(recorded) || actual.empty()) return false;
    if (recorded.size() != perf_id_digits) return recorded == actual;
    if (actual.size() >= perf_id_digits) return actual.starts_with(recorded);
    return recorded.starts_with(actual) && only_zeros(recorded.substr(actual.size()));
}

std::vector<std::string> build_id_spellings(std::string_view recorded) {
    const bool is_hex = recorded.find_first_not_of("0123456789abcdef") == std::string_view::npos;
    if (!is_hex || recorded.size() < 4 || only_zeros(recorded)) return {};

    std::vector<std::string> spellings{std::string{recorded}};
    if (recorded.size() != perf_id_digits) return spellings;
    for (const std::size_t digits : {md5_id_digits, fast_id_digits}) {
        if (only_zeros(recorded.substr(digits))) spellings.emplace_back(recorded.substr(0, digits));
    }
    return spellings;
}

std::string build_id_path(std::string_view build_id) {
    return ".build-id/" + std::string{build_id.substr(0, 2)} + '/' + std::string{build_id.substr(2)};
}

std::vector<AddressRange> code_ranges(const ElfFile& file) {
    const std::span<const Segment> segments = file.segments();
    std::vector<AddressRange> ranges;
    for (std::size_t i = 0; i < segments.size(); ++i) {
        if (!segments[i].executable) continue;
        const ElfAddress begin = segments[i].address;
        const ElfAddress next = i + 1 < segments.size() ? segments[i + 1].address : ElfAddress{UINT64_MAX};
        ranges.push_back({begin, file.has_code() ? ElfAddress{value(begin) + segments[i].file_size}
                                                 : end_of_sections(file, {begin, next})});
    }
    return ranges;
}

bool fits_mappings(const ElfFile& file, std::span<const MappedExtent> extents) {
    if (extents.empty()) return true;
    if (!file.has_code()) return !segments_from_mappings(file, extents).empty();
    const std::vector<MappedExtent> joined = joined_extents(extents);
    return std::ranges::any_of(page_sizes(file.architecture()), [&](PageSize page) {
        return std::ranges::all_of(joined, [&](const MappedExtent& extent) {
            return is_code_mapping(file, extent, page) || is_whole_image(file, extent, page);
        });
    });
}

std::vector<Segment> segments_from_mappings(const ElfFile& debug, std::span<const MappedExtent> extents) {
    const std::vector<AddressRange> ranges = code_ranges(debug);
    const std::vector<MappedExtent> joined = joined_extents(extents);
    if (ranges.size() != 1 || joined.size() != 1) return {};
    const AddressRange code = ranges.front();
    const MappedExtent extent = joined.front();

    std::vector<Segment> found;
    for (const PageSize page : page_sizes(debug.architecture())) {
        const std::uint64_t first_page = page.down(value(code.begin));
        const bool fits =
            value(extent.offset) % page.bytes == 0 && extent.size == page.up(value(code.end)) - first_page;
        if (!fits && !is_whole_image(debug, extent, page)) continue;
        const FileOffset offset{value(extent.offset) + value(code.begin) - first_page};
        if (!found.empty() && found.front().offset != offset) return {};
        found = {{.offset = offset, .address = code.begin, .file_size = code.size(), .executable = true}};
    }
    return found;
}

bool same_code(const ElfFile& one, const ElfFile& other) {
    if (!one.has_code() || !other.has_code()) return false;
    std::vector<AddressRange> ranges = instruction_ranges(one);
    std::vector<AddressRange> other_ranges = instruction_ranges(other);
    if (ranges.empty() || other_ranges.empty()) {
        ranges = code_ranges(one);
        other_ranges = code_ranges(other);
    }
    return !ranges.empty() && ranges == other_ranges && std::ranges::all_of(ranges, [&](AddressRange range) {
        const Bytes bytes = one.bytes_at(range);
        return !bytes.empty() && as_text(bytes) == as_text(other.bytes_at(range));
    });
}

std::uint64_t hash_code(const ElfFile& file) {
    std::uint64_t hash = code_hash_seed;
    for (const AddressRange range : code_ranges(file)) {
        const Bytes bytes = file.bytes_at(range);
        hash = extend_code_hash(hash, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    }
    return hash;
}

}  // namespace mpiprof
