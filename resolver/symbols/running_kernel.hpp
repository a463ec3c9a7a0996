// Whether the symbols of the kernel that runs here may name the kernel of a profile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

struct RunningKernel {
    std::string release;
    std::string boot_id;
    std::string build_id;
    std::string kallsyms;
};

/// What cannot be read stays empty. The symbols, which take long, are read only for the profile's release.
RunningKernel read_running_kernel(const Module& profiled);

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
