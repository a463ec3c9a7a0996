#include "resolver/elf/archive.hpp"

#include <ar.h>
#include <elf.h>

#include "wrappers/message/numbers.hpp"

namespace mpiprof {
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

}  // namespace mpiprof
