// What ElfFile and the DWARF reader need beyond libelf: a handle that holds no file descriptor, and
// compressed sections, which libelf unpacks slowly, and not at all for zstd before version 0.189.
#pragma once

#include <libelf.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

class ElfHandle {
public:
    /// Both throw an Error for what cannot be read or is no ELF file.
    /// `while_open` runs before the descriptor is closed.
    explicit ElfHandle(const std::string& path, const std::function<void(const ElfHandle&)>& while_open = {});
    ElfHandle(std::vector<std::byte> image, const std::string& name);

    Elf* get() const { return elf_.get(); }
    Bytes image() const;

private:
    void require_elf(const std::string& name) const;

    std::vector<std::byte> memory_;
    std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

/// A section with SHF_COMPRESSED. Throws MalformedInput.
SectionBytes unpack_section(Bytes stored, bool is_64_bit);

/// A .zdebug section. Throws MalformedInput.
SectionBytes unpack_gnu_section(Bytes stored);

}  // namespace mpiprof
