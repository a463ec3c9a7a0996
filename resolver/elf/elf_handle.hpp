// An open libelf handle that holds no file descriptor.
#pragma once

#include <libelf.h>

#include <memory>
#include <string>
#include <vector>

#include "resolver/bytes/cursor.hpp"

namespace mpiprof {

class ElfHandle {
public:
    /// Both throw an Error for what cannot be read or is no ELF file.
    explicit ElfHandle(const std::string& path);
    ElfHandle(std::vector<std::byte> image, const std::string& name);

    Elf* get() const { return elf_.get(); }
    Bytes image() const;

private:
    void require_elf(const std::string& name) const;

    std::vector<std::byte> memory_;
    std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

}  // namespace mpiprof
