// The identity of code that has no build-id. Needs no libc, so the auditor can use it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpiprof {

inline constexpr std::uint64_t code_hash_seed = 0xcbf29ce484222325;

/// FNV-1a. Chain it from the seed over the file bytes of each executable PT_LOAD, in header order.
inline std::uint64_t extend_code_hash(std::uint64_t hash, const unsigned char* bytes, std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) hash = (hash ^ bytes[i]) * 0x100000001b3;
    return hash;
}

}  // namespace mpiprof
