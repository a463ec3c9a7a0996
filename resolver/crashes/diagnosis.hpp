// Why a process failed, in words.
#pragma once

#include <string>

#include "wrappers/rundir/crash_facts.hpp"

namespace mpiprof {

/// Each may be empty.
struct Diagnosis {
    std::string cause;
    std::string remedy;
    std::string instruction;  ///< disassembled, or its bytes where no decoder knows it
    std::string extension;    ///< of the instruction set, where its lack is the cause
};

Diagnosis diagnose(const CrashFacts& crash);

/// For a death of which nothing is known but its signal.
Diagnosis diagnose_signal(int signal);

}  // namespace mpiprof
