// The rules that lead from each instruction of one module to its caller.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "resolver/elf/call_frames.hpp"
#include "resolver/symbols/module_store.hpp"
#include "wrappers/unwind/conventions.hpp"
#include "wrappers/unwind/frame_walk.hpp"

namespace mpiprof {

/// Null where stacks cannot be unwound.
inline const Conventions* conventions_of(Architecture architecture) {
    if (architecture == Architecture::x86_64) return &x86_64_conventions;
    return architecture == Architecture::aarch64 ? &aarch64_conventions : nullptr;
}

struct FrameLayout {
    FrameRules rules;

    /// Set where the rules come from the function's prologue: they do not hold in its epilogue.
    std::optional<AddressRange> prologue_of;
};

/// Null where the module's code was not found, or is of an architecture that cannot be unwound.
const ModuleFiles* unwindable_files(const Module& module, ModuleStore& modules);

/// Safe from several threads.
class ModuleFrames {
public:
    /// `files` comes from unwindable_files.
    explicit ModuleFrames(const ModuleFiles& files);

    const Conventions& conventions() const { return conventions_; }
    std::optional<ElfAddress> address_of(FileOffset offset) const;

    /// From the call-frame information, else from the conventions.
    std::optional<FrameLayout> layout_at(ElfAddress address) const;

    /// For a return address that no call has left: that of a signal handler, or of a coroutine's first
    /// function.
    std::optional<FrameRules> planted_return_at(ElfAddress address, Arrival arrival) const;

    bool follows_call(ElfAddress address) const;

private:
    std::optional<CodePosition> position_in(AddressRange range, ElfAddress address) const;
    std::optional<CodePosition> position_in_segment(ElfAddress address) const;
    std::optional<CodePosition> position_in_stubs(ElfAddress address) const;
    bool is_entry_code(ElfAddress address) const;
    std::optional<FrameLayout> layout_by_symbol(ElfAddress address) const;

    const ModuleFiles& files_;
    const Conventions& conventions_;
    CallFrames frames_;

    /// Read only when `frames_` misses an address, which few profiles bring about.
    struct Fallback {
        std::optional<CallFrames> debug_frames;
        std::vector<AddressRange> functions;
    };
    const Fallback& fallback() const;
    mutable std::once_flag fallback_read_;
    mutable Fallback fallback_;
};

}  // namespace mpiprof
