// The two text formats that name run-time addresses: the kernel's kallsyms, and the perf-PID.map of a
// just-in-time compiler. Lines that cannot be read are passed over.
#pragma once

#include <optional>
#include <string_view>

#include "resolver/symbols/symbol_table.hpp"

namespace mpiprof {

/// In both, a run-time address stands in the place of the ELF address, and names point into `text`.
SymbolTable parse_kallsyms(std::string_view text);
SymbolTable parse_jit_map(std::string_view text);

/// Empty too where the kernel hides addresses from this user.
std::optional<std::uint64_t> kallsyms_address(std::string_view text, std::string_view symbol);

}  // namespace mpiprof
