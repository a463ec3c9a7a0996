// Names for a profile's locations: a table beside the costs, which it never changes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "resolver/model/profile.hpp"
#include "resolver/model/short_list.hpp"

namespace mpiprof {

enum class NamedBy {
    debuginfo,
    symbols,
    code_match,
    profile,  ///< the input gave the name
    address,  ///< no name: it reads libfoo.so.3+0x1b8190
};

struct SourceFile {
    std::string path;
};
using SourceFileId = Id<SourceFile>;

/// A function of one module. All inlined copies of a function are one Function without `entry`,
/// or the same as its own copy where that is known.
struct Function {
    std::string name;  ///< as the programmer wrote it
    ModuleId module;
    std::optional<ElfAddress> entry;
    SourceFileId file;  ///< of the declaration
    std::uint32_t line = 0;
    NamedBy named_by = NamedBy::address;
    std::string symbol;        ///< the linker's name; empty where that is not known
    bool shares_name = false;  ///< a static function, of whose name the module has several
    std::string flags;         ///< see resolver/symbols/build_flags.hpp
};
using FunctionId = Id<Function>;

struct Frame {
    FunctionId function;
    SourceFileId file;
    std::uint32_t line = 0;
};

using Frames = ShortList<Frame>;

struct ResolvedLocation {
    std::optional<ElfAddress> address;
    Frames frames;  ///< innermost first, never empty; the last is the physical function
};

/// A file that was considered for a module.
struct Candidate {
    std::string path;
    std::string found_by;  ///< "the file itself", "debuglink", "--package", ...
    bool accepted = false;
    std::string reason;  ///< "build-id differs", "same build-id", ...
};

/// Where a module's names came from, or why it has none.
struct ModuleSources {
    std::string symbols_from;  ///< empty where nothing was accepted
    std::string matched_with;  ///< the reference behind its code-match names
    bool verified = false;     ///< shown to be the code that ran
    std::vector<Candidate> candidates;
    std::string remedy;  ///< where it has unnamed code: how to get the names
};

struct Symbols {
    Table<SourceFile> files;
    Table<Function> functions;
    Table<Location, ResolvedLocation> locations;
    Table<Module, ModuleSources> modules;
    std::vector<Problem> warnings;
    bool misattributed = false;  ///< the profiler has charged costs to the wrong code, so no name is proven
};

struct ResolvedProfile {
    Profile profile;
    Symbols symbols;
};

}  // namespace mpiprof
