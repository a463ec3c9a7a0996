#include "resolver/import/profile_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "resolver/bytes/decompress.hpp"
#include "resolver/bytes/lines.hpp"
#include "wrappers/message/out_of_memory.hpp"

namespace mpiprof {
namespace {

constexpr auto tool_formats = tool_column(&ToolRow::format);

struct ForeignFormat {
    std::string_view magic;
    std::string_view description;
};

constexpr std::array<ForeignFormat, 13> foreign_formats{{
    {"\177ELF", "it is a program or library, not a profile of one"},
    {"2ELIFREP", "it is a perf.data from a big-endian machine, which mpiprof does not read"},
    {"PERFFILE", "it is a perf.data from before Linux 3.2, which mpiprof does not read"},
    {"gmon", "it is gprof's gmon.out, which mpiprof does not read"},
    {"heap profile:", "it is a heap profile of gperftools, not a CPU profile"},
    {"\xff\xfe", "it is UTF-16 text; iconv -f UTF-16 -t UTF-8 converts it"},
    {"\xfe\xff", "it is UTF-16 text; iconv -f UTF-16 -t UTF-8 converts it"},
    {"PK\3\4", "it is a zip archive, which must be unpacked first"},
    {"BZh", "it is packed with bzip2; bunzip2 unpacks it"},
    {"!<arch>", "it is a static library or a Debian package, not a profile"},
    {"version https://git-lfs", "it is a Git LFS pointer; git lfs pull fetches the real file"},
    {"<?xml", "it looks like a picture of a flame graph; py-spy record --format=raw writes the stacks"},
    {"{", "it looks like JSON, not like a profiler's own file"},
}};

/// Enough for every format's header.
constexpr std::size_t start_size = std::size_t{64} << 10;

std::vector<std::byte> unpack_start(Compression compression, Bytes packed) {
    std::vector<std::byte> start;
    try {
        Decompressor{compression}.feed(packed, start, start_size);
    } catch (const MalformedInput&) {
        return start;  // the limit, or damage that reading the whole will report
    }
    return start;
}

std::optional<std::int64_t> modified_ns_of(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

const FileFormat* format_of(Bytes start) {
    start = start.first(std::min(start.size(), start_size));
    for (const FileFormat* const format : tool_formats) {
        if (format != nullptr && format->recognizes != nullptr && format->recognizes(start)) return format;
    }
    return nullptr;
}

const FileFormat* format_by_name(std::string_view name) {
    if (name.find(".draft") != std::string_view::npos) return nullptr;  // see write_record
    for (std::size_t row = 0; row < tool_infos.size(); ++row) {
        if (is_file_of(tool_infos[row], name)) return tool_formats[row];
    }
    return nullptr;
}

std::string describe_foreign(Bytes start) {
    const std::string_view text = as_text(start);
    if (text.empty()) return "it is empty";
    for (const auto& [magic, description] : foreign_formats) {
        if (text.starts_with(magic)) return std::string{description};
    }
    constexpr std::size_t tar_magic_offset = 257;
    if (text.substr(std::min(text.size(), tar_magic_offset)).starts_with("ustar")) {
        return "it is a tar archive, which must be unpacked first";
    }
    return "it is not a perf.data, callgrind or gperftools CPU profile, and holds no folded stacks";
}

ProfileFile::ProfileFile(const std::string& path, Extent extent) : path_{path}, file_{path} {
    const auto compression = compression_of(file_.bytes());
    if (!compression) return;
    packed_ = true;
    unpacked_ = unpack_start(*compression, file_.bytes());
    if (extent == Extent::start || format() == nullptr) return;
    try {
        const Content content = format()->is_text ? Content::text : Content::any;
        Unpacked whole = needing_memory_for("unpacking " + path, [&] {
            return decompress(*compression, file_.bytes(), max_unpacked_size, content);
        });
        unpacked_ = std::move(whole.bytes);
        unpacked_whole_ = whole.complete;
    } catch (const UnpackedTooLarge& excess) {
        throw Error{{.what = "cannot read " + path + ": " + excess.what(),
                     .remedy = "unpack it to a file, and name that"}};
    }
}

void ProfileFile::read(ProfileSource source, Recording& recording) const {
    const FileFormat* const reader = format();
    if (reader == nullptr) throw MalformedInput{describe_foreign(bytes())};
    const auto overlong = reader->is_text ? LineWatch{}.find_overlong(as_text(bytes())) : std::nullopt;
    source.bytes = bytes().first(overlong.value_or(bytes().size()));
    source.file_backed = !packed_;
    source.modified_ns = modified_ns_of(path_);
    recording.job.tool = reader->tool;
    try {
        needing_memory_for(path_, [&] { reader->read(source, recording); });
    } catch (const MalformedInput&) {
        if (!overlong) throw;
    }
    if (overlong) throw MalformedInput{std::string{overlong_line}};
    if (!unpacked_whole_) throw MalformedInput{"its compressed data is cut or damaged"};
}

void read_profile_file(const std::string& path, const std::string& name, const ProfileSource& source,
                       Recording& recording, ReadOutcome& outcome) {
    const std::uint64_t costs_before = recording.costs.count();
    const std::string remedy =
        "if it was copied, copy it again; else its profiler was killed, is still running, "
        "or ran out of disk space";
    try {
        ProfileFile{path}.read(source, recording);
        ++outcome.whole;
    } catch (const Error& error) {
        outcome.unreadable.push_back(error.problem());
    } catch (const MalformedInput& damage) {
        if (recording.costs.count() == costs_before) {
            outcome.unreadable.push_back(
                {.what = "cannot read " + name + ": " + damage.what(), .remedy = remedy});
        } else {
            ++outcome.damaged;
            recording.warnings.push_back(
                {"the profile is partial; the report shows the part that could be read",
                 name + ": " + damage.what(), remedy});
        }
    }
}

}  // namespace mpiprof
