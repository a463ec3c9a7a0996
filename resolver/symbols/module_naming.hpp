// Names the locations of one module, in the way that its kind allows.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "resolver/symbols/cost_shares.hpp"
#include "resolver/symbols/file_symbolizer.hpp"
#include "resolver/symbols/module_store.hpp"
#include "resolver/symbols/source_names.hpp"

namespace mpiprof {

/// What symbolizing one module yields. Its ids count from 0 until the modules are put together.
struct ModuleNames {
    Table<SourceFile> files;
    Table<Function> functions;
    ModuleSources sources;
    std::vector<Problem> warnings;
};

/// Collects the functions and source files of one module, each once. The text that it is given must outlive
/// it.
class FunctionTable {
public:
    FunctionTable(ModuleId module, ModuleNames& names) : module_{module}, names_{names} {}

    /// The function that holds a named place. Its pieces and copies are all the same one.
    FunctionId physical(const NamedPlace& place, SourceNames& spelling);

    /// For a place that physical() has got. Only its source file tells its function from another one.
    void mark_namesake(const NamedPlace& place);

    /// Call physical() for all places first, so that inlined copies of a function can join its own.
    Frames frames_of(const NamedPlace& place, SourceNames& spelling);

    /// A function that is told from others by its name and entry alone.
    FunctionId plain(std::string name, std::optional<ElfAddress> entry, NamedBy named_by,
                     SourcePlace start = {});

    /// The same, for a name that a profiler or a listing gives. It may be mangled.
    FunctionId listed(std::string_view name, std::optional<ElfAddress> entry, NamedBy named_by,
                      SourcePlace start = {});

    Frame frame(FunctionId function, SourcePlace place) { return {function, file(place.file), place.line}; }

private:
    using Declaration = std::tuple<std::uint32_t, std::string_view, std::string_view>;

    static Declaration declaration_of(const Subprogram& function);
    SourceFileId file(std::string_view path);
    FunctionId inlined(const Subprogram& function, NamedBy named_by, SourceNames& spelling);

    ModuleId module_;
    ModuleNames& names_;
    std::unordered_map<std::string_view, SourceFileId> files_;
    std::pair<std::string_view, SourceFileId> last_file_;  ///< neighbouring code mostly has the same
    std::unordered_map<ElfAddress, FunctionId> by_entry_;
    std::map<Declaration, FunctionId> by_declaration_;
    std::map<std::pair<std::optional<ElfAddress>, std::string>, FunctionId> by_name_;
};

struct NamingTask {
    const Profile& profile;
    ModuleId id;
    std::span<const LocationId> locations;
    ModuleStore& store;
    const CostShares& shares;

    /// Of the whole profile. The task fills in its own locations, with the ids of its ModuleNames.
    Table<Location, ResolvedLocation>& resolved;

    const Module& module() const { return profile.modules[id]; }
};

/// A program, a library, the vdso, or a kernel whose image was found.
ModuleNames name_from_files(const NamingTask& task, const ModuleFiles& files);

/// From its image, else from the kernel that runs here.
ModuleNames name_kernel(const NamingTask& task);

/// Generated code, from its perf-PID.map; and addresses in no mapping.
ModuleNames name_code_without_file(const NamingTask& task);

}  // namespace mpiprof
