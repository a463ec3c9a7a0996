// The executable mappings of this process, read without allocating or taking the loader's lock.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpiprof {

struct CodeMapping {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::uint64_t offset = 0;
    std::string_view path;  ///< valid during the visit

    bool contains(std::uintptr_t address) const { return begin <= address && address < end; }
};

/// For one thread at a time.
void for_each_code_mapping(void (*visit)(const CodeMapping&));

}  // namespace mpiprof
