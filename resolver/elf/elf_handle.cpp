#include "resolver/elf/elf_handle.hpp"

#include <elf.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "resolver/bytes/decompress.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

void start_libelf() {
    [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
}

Error unreadable_elf(const std::string& path, const std::string& cause) {
    return Error{{.what = "cannot read " + path + ": " + cause,
                  .remedy = "check the path, and that you may read the file"}};
}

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

ElfHandle::ElfHandle(const std::string& path, const std::function<void(const ElfHandle&)>& while_open) {
    start_libelf();
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) throw unreadable_elf(path, system_message(errno));
    if (!S_ISREG(status.st_mode)) throw unreadable_elf(path, "it is not a regular file");

    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream{std::fopen(path.c_str(), "re"), std::fclose};
    if (!stream) throw unreadable_elf(path, system_message(errno));
    elf_.reset(elf_begin(fileno(stream.get()), ELF_C_READ_MMAP, nullptr));
    require_elf(path);
    if (while_open) while_open(*this);
    elf_cntl(get(), ELF_C_FDREAD);
}

ElfHandle::ElfHandle(std::vector<std::byte> image, const std::string& name) : memory_{std::move(image)} {
    start_libelf();
    elf_.reset(elf_memory(reinterpret_cast<char*>(memory_.data()), memory_.size()));
    require_elf(name);
}

Bytes ElfHandle::image() const {
    std::size_t size = 0;
    const char* const start = elf_rawfile(get(), &size);
    return bytes_of({start, size});
}

void ElfHandle::require_elf(const std::string& name) const {
    GElf_Ehdr header;
    if (elf_ && elf_kind(get()) == ELF_K_ELF && gelf_getehdr(get(), &header) != nullptr) return;
    throw Error{
        {.what = name + " is not an ELF file",
         .remedy = "name a program, a shared library or a debug file; `file -L` tells what a file is"}};
}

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
