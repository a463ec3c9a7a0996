// What the auditor and the recorder note from inside each process: process.<pid>.txt, append-only.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace mpiprof {

/// The variable through which code inside the program finds its rank's folder.
inline constexpr const char* rank_folder_variable = "MPIPROF_RANK_DIR";

/// A PT_LOAD header as the process saw it.
struct LoadedSegment {
    std::uint64_t offset = 0;
    std::uint64_t address = 0;
    std::uint64_t file_size = 0;
    bool executable = false;
};

/// One ELF object in a process: the program, a library, the loader or the vdso ("[vdso]").
struct Load {
    std::string path;  ///< with links resolved, as the kernel and the profilers show it
    std::string soname;
    std::string build_id;    ///< lower-case hex, or empty
    std::uint64_t bias = 0;  ///< run-time address minus ELF address
    std::vector<LoadedSegment> segments;
    std::uint64_t file_size = 0;
    std::int64_t modified_ns = 0;
    std::uint64_t code_hash = 0;  ///< see code_hash.hpp; only for an object without build-id
};

/// A process from one exec to the next.
struct ProcessImage {
    std::uint32_t pid = 0;
    std::string program;
    std::vector<Load> loads;  ///< in the order of loading
};

/// Every image in a rank's folder, by pid and then by time.
std::vector<ProcessImage> read_process_images(const std::filesystem::path& rank_folder);

}  // namespace mpiprof
