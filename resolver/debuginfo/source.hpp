// A source proposes files for a module, and checks none of them. They are implemented in sources/.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/elf/elf_file.hpp"
#include "resolver/model/module.hpp"

namespace mpiprof {

/// What is known of the file that is looked for. It grows as files are accepted.
struct Wanted {
    const Module& module;
    const SymbolSearch& search;
    std::string build_id;           ///< the module's, else that of `code`
    const ElfFile* code = nullptr;  ///< the file that ran, once it is found
};

/// A file that a source proposes.
struct Lead {
    enum class Claim {
        guess,     ///< a usual place, which is not listed if nothing is there
        copy,      ///< said to be the file that ran
        original,  ///< at the path that ran, so its modification time is evidence
        embedded,  ///< taken out of the file that ran
    };

    std::string path;
    std::string found_by;
    Claim claim = Claim::guess;
    std::optional<std::uint32_t> crc;      ///< what a debuglink expects of it
    std::shared_ptr<const ElfFile> image;  ///< where it is no file of its own
    std::string failure;                   ///< why the source could not deliver it
};
using Leads = std::vector<Lead>;

/// The run's own copy, and the module's path: through --path-map, under --sysroot, and as it is.
Leads own_file_leads(const Wanted& wanted);

/// /usr/lib/debug/.build-id and its kin.
Leads build_id_tree_leads(const Wanted& wanted);

/// The places where gdb looks for the file that .gnu_debuglink names.
Leads debug_link_leads(const Wanted& wanted);

/// ~/.debug, where `perf record` keeps the files that it saw.
Leads perf_cache_leads(const Wanted& wanted);

/// The symbol table that Fedora and its relatives pack into .gnu_debugdata.
Leads mini_debuginfo_leads(const Wanted& wanted);

/// This process's own vdso.
Leads vdso_leads(const Wanted& wanted);

/// The places where distributions put a vmlinux.
Leads kernel_image_leads(const Wanted& wanted);

/// Where `path` of the profiled machine lies under `root`. Absolute links lead to `root`, not out of it.
std::string under_root(const std::string& root, const std::string& path);

/// A place of the profiled machine: under --sysroot, if there is one, and on this machine.
std::vector<std::string> system_paths(const SymbolSearch& search, const std::string& path);

}  // namespace mpiprof
