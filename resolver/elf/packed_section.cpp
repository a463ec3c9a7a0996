#include "resolver/elf/packed_section.hpp"

#include <elf.h>
#include <sys/mman.h>

#include "resolver/bytes/decompress.hpp"

namespace mpiprof {
namespace {

/// Pages come only as they are written, so a false size costs nothing; huge ones save most of the faults.
std::shared_ptr<void> fresh_pages(std::size_t size) {
    void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw MalformedInput{"there is not enough memory to unpack it"};
    madvise(memory, size, MADV_HUGEPAGE);
    return {memory, [size](void* pages) { munmap(pages, size); }};
}

SectionBytes unpack_rest(Compression compression, Cursor cursor, std::uint64_t size) {
    if (size == 0) return {};
    if (size > max_unpacked_size) throw UnpackedTooLarge{max_unpacked_size};
    std::shared_ptr<void> storage = fresh_pages(size);
    const std::span output{static_cast<std::byte*>(storage.get()), size};
    decompress_exactly(compression, cursor.take(cursor.remaining()), output);
    return {output, std::move(storage)};
}

template <class Header>
SectionBytes unpack_behind(Cursor cursor) {
    constexpr std::uint32_t elfcompress_zstd = 2;  // not in the <elf.h> of glibc 2.36
    const auto header = cursor.read<Header>();
    if (header.ch_type == ELFCOMPRESS_ZLIB) return unpack_rest(Compression::zlib, cursor, header.ch_size);
    if (header.ch_type == elfcompress_zstd) return unpack_rest(Compression::zstd, cursor, header.ch_size);
    throw MalformedInput{"it is compressed in an unknown way"};
}

}  // namespace

SectionBytes unpack_section(Bytes stored, bool is_64_bit) {
    return is_64_bit ? unpack_behind<Elf64_Chdr>(Cursor{stored}) : unpack_behind<Elf32_Chdr>(Cursor{stored});
}

SectionBytes unpack_gnu_section(Bytes stored) {
    Cursor cursor{stored};
    if (as_text(cursor.take(4)) != "ZLIB") return {stored, nullptr};
    std::uint64_t size = 0;
    for (const std::byte byte : cursor.take(sizeof size))
        size = size << 8 | std::to_integer<std::uint64_t>(byte);
    return unpack_rest(Compression::zlib, cursor, size);
}

}  // namespace mpiprof
