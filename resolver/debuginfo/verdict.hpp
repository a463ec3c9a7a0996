// Decides whether a file may name a module's addresses. Against any contrary evidence it may not.
#pragma once

#include <string>

#include "resolver/debuginfo/source.hpp"

namespace mpiprof {

struct Verdict {
    enum class Trust {
        refused,
        unverified,  ///< nothing contradicts it, and nothing proves it
        as_code,     ///< it belongs to Wanted::code, and is as sure as that
        verified,
    };

    Trust trust = Trust::refused;
    std::string reason;

    bool accepted() const { return trust != Trust::refused; }
};

Verdict judge(const Wanted& wanted, const Lead& lead, const ElfFile& file);

/// Whether the file was written after the profile, and so cannot have run in it.
bool is_newer_than_profile(const Module& module, const std::string& path);

}  // namespace mpiprof
