// Whether the symbols of the kernel that runs here may name the kernel of a profile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "resolver/model/symbols.hpp"
#include "resolver/symbols/symbol_table.hpp"

namespace mpiprof {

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

KernelVerdict judge_running_kernel(const Module& profiled, const RunningKernel& running);

}  // namespace mpiprof
