#include "resolver/match/reference_files.hpp"

#include <ar.h>
#include <elf.h>

#include <filesystem>

#include "resolver/bytes/mapped_file.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof::matching {
namespace {

Bytes take_archive_member(Cursor& cursor) {
    const auto header = cursor.read<ar_hdr>();
    const std::string_view digits{header.ar_size, sizeof header.ar_size};
    const auto size = parse_integer<std::uint64_t>(digits.substr(0, digits.find(' ')));
    if (!size || std::string_view{header.ar_fmag, sizeof header.ar_fmag} != ARFMAG) {
        throw MalformedInput{"the header of an archive member is damaged"};
    }
    const Bytes member = cursor.take(*size);
    if (*size % 2 != 0 && !cursor.at_end()) cursor.skip(1);
    return member;
}

namespace fs = std::filesystem;

/// glibc's libm.a is such a script: GROUP ( /usr/lib64/libm-2.36.a /usr/lib64/libmvec.a )
std::vector<fs::path> archives_behind(const fs::path& path) {
    constexpr std::uintmax_t longest_script = 4096;
    std::error_code error;
    const std::uintmax_t size = fs::file_size(path, error);
    if (error == std::errc::no_such_file_or_directory) return {};
    if (size > longest_script) return {path};
    try {
        const MappedFile file{path};
        if (is_archive(file.bytes())) return {path};
        std::vector<fs::path> listed;
        for (const std::string_view word : split(as_text(file.bytes()), ' ')) {
            if (word.ends_with(".a")) listed.push_back(path.parent_path() / base_name(word));
        }
        return listed;
    } catch (const Error&) {
        return {path};  // the attempt to use it gives the reason
    }
}

}  // namespace

bool is_archive(Bytes bytes) {
    return as_text(bytes).starts_with(ARMAG);
}

std::vector<std::shared_ptr<const ElfFile>> archive_objects(Bytes archive, const std::string& path) {
    std::vector<std::shared_ptr<const ElfFile>> objects;
    Cursor cursor{archive};
    cursor.skip(SARMAG);
    while (!cursor.at_end()) {
        const Bytes member = take_archive_member(cursor);
        if (!as_text(member).starts_with(ELFMAG)) continue;  // the index, the table of names, bitcode
        objects.push_back(ElfFile::from_memory({member.begin(), member.end()}, path));
    }
    return objects;
}

std::vector<std::string> archives_beside(const ElfFile& library) {
    const fs::path path{library.path()};
    std::vector<std::string> archives;
    for (const std::string& name : {path.filename().string(), library.dynamic_info().soname}) {
        const std::size_t suffix = name.find(".so");
        if (suffix == std::string::npos) continue;
        for (const fs::path& archive :
             archives_behind(path.parent_path() / (name.substr(0, suffix) + ".a"))) {
            std::error_code error;
            const fs::path real = fs::canonical(archive, error);
            if (!error && std::ranges::count(archives, real.string()) == 0) archives.push_back(real);
        }
    }
    return archives;
}

Image open_reference(const std::string& path, Architecture architecture) {
    const MappedFile mapped{path};
    if (as_text(mapped.bytes()).starts_with("!<thin>")) throw MalformedInput{"a thin archive holds no code"};
    if (is_archive(mapped.bytes())) {
        Image image = image_of_objects(archive_objects(mapped.bytes(), path), architecture);
        if (image.files.empty()) throw MalformedInput{"it holds no object file of this architecture"};
        return image;
    }
    const std::shared_ptr<const ElfFile> file = ElfFile::open(path);
    if (file->architecture() != architecture) throw MalformedInput{"it is for another architecture"};
    if (!file->has_code()) throw MalformedInput{"it holds no code to compare"};
    if (!file->has_symbol_table()) throw MalformedInput{"it is stripped too"};
    if (file->kind() == ElfKind::relocatable) return image_of_objects({file}, architecture);
    return linked_image(file, file->symbols());
}

}  // namespace mpiprof::matching
