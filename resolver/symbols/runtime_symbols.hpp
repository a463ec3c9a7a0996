// Symbols for code that has run-time addresses and no ELF file: the running kernel's kallsyms, and the
// perf-PID.map of a just-in-time compiler. Lines that cannot be read are skipped.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "resolver/model/symbols.hpp"
#include "resolver/symbols/symbol_table.hpp"

namespace mpiprof {

/// In both, a run-time address takes the place of the ELF address, and names point into `text`.
SymbolTable parse_kallsyms(std::string_view text);
SymbolTable parse_jit_map(std::string_view text);

/// Empty too where the kernel hides addresses from this user.
std::optional<std::uint64_t> kallsyms_address(std::string_view text, std::string_view symbol);

struct RunningKernel {
    std::string release;
    std::string boot_id;
    std::string build_id;
    std::string_view kallsyms;
    SymbolTable symbols;
};

/// Read once; what cannot be read stays empty. The symbols take long, and only the profile's release has
/// them.
const RunningKernel& running_kernel(const Module& profiled);

struct KernelVerdict {
    bool accepted = false;
    bool verified = false;
    std::string reason;
    std::uint64_t shift = 0;  ///< to add to the profile's addresses: each boot puts the kernel elsewhere

    /// After another boot loadable modules lie elsewhere again: only this part of the kernel can be named.
    std::optional<AddressRange> only_within;
};

/// Whether the symbols of the kernel that runs here may name the kernel of a profile.
KernelVerdict judge_running_kernel(const Module& profiled, const RunningKernel& running);

}  // namespace mpiprof
