// Which program or library holds an address now. The loader answers that only under its lock, for which no
// signal handler may wait. So the runtime keeps a table, and checks each answer against the object's own
// headers: nothing tells it of an unload.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <span>

#include "wrappers/inject/runtime/interposed.hpp"
#include "wrappers/unwind/loaded_code.hpp"

namespace mpiprof {

struct CodeObject {
    LoadedCode code;
    const char* name = "";     ///< as the loader has it; empty for the program
    std::uint32_t serial = 0;  ///< differs for each load
    bool is_permanent = false;
    std::uint64_t fingerprint = 0;

    std::span<const Elf64_Phdr> headers() const {
        const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(code.header);
        return {reinterpret_cast<const Elf64_Phdr*>(code.header + header.e_phoff), header.e_phnum};
    }
};

/// All of this process's memory but its first page. Reading it may fault.
inline constexpr Word own_memory_start = 4096;
inline Bytes own_memory() {
    return {reinterpret_cast<const std::byte*>(own_memory_start), std::size_t{1} << 56};
}

/// Notes the objects that the process starts with, and all later ones.
void follow_loaded_objects();

/// Nothing for generated code. Only for guarded work (guard.hpp), as are the object's name and headers.
std::optional<CodeObject> object_at(Word address);

/// Never 0. It rises whenever code may lie at new addresses. Read it after the walk, which may find some.
std::uint64_t code_changes();

}  // namespace mpiprof
