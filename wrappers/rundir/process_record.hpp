// What the auditor and the recorder note from inside each process: process.<pid>.txt, append-only.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {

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

    std::string opened_as;  ///< the path that the loader used; empty for the program
    std::string rpath;
    std::string runpath;
    std::vector<std::string> needed;  ///< only without the auditor
    std::string search_step;  ///< only with it: "path", "tag", "ld_library_path", "cache" or "default"
    std::string requester;    ///< only with it: the `opened_as` of the object that asked
    bool dlopened = false;
    bool forced = false;
    std::string violates;  ///< the forced soname that this object displaced, which ended the process

    /// The soname, or else the name of the file.
    std::string name() const;
};

/// A process from one exec to the next.
struct ProcessImage {
    std::uint32_t pid = 0;  ///< 0 for a static or setuid program, of which only the file is known
    std::string program;
    std::vector<Load> loads;  ///< in the order of loading

    bool audited = false;
    bool started = false;          ///< the loader found all that the program needs
    std::string library_path;      ///< LD_LIBRARY_PATH as the loader read it
    std::string preload;           ///< LD_PRELOAD
    bool stopped = false;          ///< by --no-run
    std::uint64_t tls_wanted = 0;  ///< the static TLS for want of which the loader gave up
};

/// Every image in a rank's folder, by pid and then by time. A forked child has an image only
/// if it loaded something itself; that one starts with its parent's loads. For `damage`, see
/// record.hpp.
std::vector<ProcessImage> read_process_images(const RankFolder& folder,
                                              std::vector<Problem>* damage = nullptr);

}  // namespace mpiprof
