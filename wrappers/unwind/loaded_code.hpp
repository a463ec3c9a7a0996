// A program or library in a running process, as its ELF headers in that process's memory describe it.
#pragma once

#include <cstdint>
#include <optional>

#include "wrappers/unwind/frame_entries.hpp"

namespace mpiprof {

struct LoadedCode {
    Word begin = 0;  ///< of its executable segments
    Word end = 0;
    Word header = 0;  ///< where its ELF header lies
    Word bias = 0;
    Word dynamic_section = 0;
    SearchTable table;  ///< without rows where it has none

    bool contains(Word address) const { return begin <= address && address < end; }
};

/// Nothing unless an ELF header lies at that address.
std::optional<LoadedCode> read_loaded_code(const ThreadMemory& memory, Word header);

/// A hash of the headers and of the notes behind them, which hold the build-id. It changes when another
/// library takes the place of one that was unloaded.
std::uint64_t fingerprint_of(const ThreadMemory& memory, const LoadedCode& code);

/// Where the kernel starts it.
Word entry_of(const ThreadMemory& memory, const LoadedCode& code);

}  // namespace mpiprof
