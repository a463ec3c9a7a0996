// A module is one build of a program or library, with all that the input says of its identity.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resolver/model/address.hpp"
#include "resolver/model/table.hpp"

namespace mpiprof {

enum class ModuleKind {
    file,
    vdso,
    kernel,     ///< locations are run-time addresses
    anonymous,  ///< generated code; `path` is the perf-PID.map that may name its run-time addresses
    unknown,    ///< addresses in no mapping
};

/// What a recorder saw of a file without build-id.
struct FileStamp {
    std::uint64_t size = 0;
    std::int64_t modified_ns = 0;
    std::uint64_t code_hash = 0;

    bool operator==(const FileStamp&) const = default;
};

/// An executable mapping of the file, in whole pages.
struct MappedExtent {
    FileOffset offset{};
    std::uint64_t size = 0;

    bool operator==(const MappedExtent&) const = default;
};

/// A function that the input itself places at an address.
struct KnownEntry {
    ElfAddress address{};
    std::string name;  ///< empty where only the entry is known
};

/// Where the input holds no identity, what a candidate file must not contradict.
struct ModuleEvidence {
    std::vector<MappedExtent> extents;
    std::vector<KnownEntry> entries;
    std::optional<std::int64_t> profiled_ns;  ///< when the profile was finished, since the epoch
};

/// What shows whether this machine's kernel is the one that was profiled.
struct KernelEvidence {
    std::string release;
    std::string boot_id;
    std::string anchor_symbol;  ///< such as _text, and where it lay
    RuntimeAddress anchor_address{};
};

struct Module {
    ModuleKind kind = ModuleKind::file;
    std::string path;
    std::string build_id;  ///< lower-case hex, or empty; old perf files pad it with zeros to 20 bytes
    std::optional<FileStamp> stamp;
    Architecture architecture = Architecture::unknown;
    std::vector<Segment> segments;  ///< where a run recorded them
    std::string saved_copy;         ///< a copy of the file inside a run directory
    ModuleEvidence evidence;
    KernelEvidence kernel;
};
using ModuleId = Id<Module>;

}  // namespace mpiprof
