// Why a process failed, in words.
#pragma once

#include <string>
#include <string_view>

#include "wrappers/rundir/crash_record.hpp"

namespace mpiprof {

/// Each may be empty.
struct Diagnosis {
    std::string cause;
    std::string remedy;
    std::string instruction;  ///< disassembled, or its bytes where no decoder knows it
    std::string extension;    ///< of the instruction set, where its lack is the cause
};

/// `tool` is the one that the process ran under, which no remedy suggests again.
Diagnosis diagnose(const CrashFacts& crash, std::string_view tool = {});

/// For a death of which nothing is known but its signal.
Diagnosis diagnose_signal(int signal);

}  // namespace mpiprof
