#include "resolver/code/instructions.hpp"

#include <algorithm>

#include "resolver/code/aarch64.hpp"
#include "resolver/code/x86_64.hpp"

namespace mpiprof {

bool can_decode(Architecture architecture) {
    return architecture == Architecture::x86_64 || architecture == Architecture::aarch64;
}

std::vector<Instruction> decode_function(Architecture architecture, Bytes code, std::uint64_t address) {
    if (architecture == Architecture::x86_64) return decode_x86_64(code, address);
    if (architecture == Architecture::aarch64) return decode_aarch64(code, address);
    return {};
}

std::uint64_t fold_hash(std::uint64_t hash, Bytes bytes) {
    hash += bytes.size();
    for (Cursor cursor{bytes}; !cursor.at_end();) {
        std::uint64_t word = 0;
        const Bytes piece = cursor.take(std::min(cursor.remaining(), sizeof word));
        std::memcpy(&word, piece.data(), piece.size());
        hash = fold_hash(hash, word);
    }
    return hash;
}

}  // namespace mpiprof
