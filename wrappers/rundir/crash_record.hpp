// The last words of a process that failed: crash.<pid>.txt. It holds addresses, never the stack's memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/crash_facts.hpp"

namespace mpiprof {

struct RecordedFrame {
    std::uint64_t address = 0;
    bool is_return_address = false;
    std::string path;  ///< as the kernel shows it; empty outside the code of files
    std::uint64_t file_offset = 0;
};

struct CrashRecord {
    CrashFacts facts;
    std::vector<RecordedFrame> frames;  ///< innermost first, without the recorder's own
};

/// Those of all processes in a rank's folder, the earliest first. For `damage`, see record_damage.hpp.
std::vector<CrashRecord> read_crash_records(const std::filesystem::path& rank_folder,
                                            std::vector<Problem>* damage = nullptr);

}  // namespace mpiprof
