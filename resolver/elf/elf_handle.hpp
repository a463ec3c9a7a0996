// An open libelf handle that holds no file descriptor.
#pragma once

#include <libelf.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "resolver/bytes/cursor.hpp"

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

}  // namespace mpiprof
