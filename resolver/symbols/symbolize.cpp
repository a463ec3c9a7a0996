#include "resolver/symbols/symbolize.hpp"

#include <algorithm>
#include <atomic>

#include "resolver/parallel/parallel_for.hpp"
#include "resolver/symbols/given_references.hpp"
#include "resolver/symbols/module_naming.hpp"
#include "resolver/symbols/stack_check.hpp"

namespace mpiprof {
namespace {

ModuleNames name_module(const NamingTask& task) {
    const Module& module = task.module();
    if (module.kind == ModuleKind::anonymous || module.kind == ModuleKind::unknown) {
        return name_code_without_file(task);
    }
    if (task.locations.empty()) return {.sources = {.verified = !module.build_id.empty()}};
    if (module.kind == ModuleKind::kernel) return name_kernel(task);
    const ModuleFiles& files = task.store.files(module, Reach::servers);
    const std::optional<ModuleFiles> refused = refuse_by_stacks(task, files);
    return name_from_files(task, refused ? *refused : files);
}

/// Puts the modules' tables together, giving their rows new ids.
class SymbolsBuilder {
public:
    explicit SymbolsBuilder(Table<Location, ResolvedLocation> resolved)
        : symbols_{.locations = std::move(resolved)} {}

    void add(ModuleNames names, std::span<const LocationId> locations) {
        Table<SourceFile, SourceFileId> file_ids;
        for (SourceFile& file : names.files) {
            SourceFileId& id = known_files_[file.path];
            if (!id) id = symbols_.files.add(std::move(file));
            file_ids.add(id);
        }
        Table<Function, FunctionId> function_ids;
        for (Function& function : names.functions) {
            if (function.file) function.file = file_ids[function.file];
            function_ids.add(symbols_.functions.add(std::move(function)));
        }
        for (const LocationId id : locations) {
            for (Frame& frame : symbols_.locations[id].frames) {
                frame.function = function_ids[frame.function];
                if (frame.file) frame.file = file_ids[frame.file];
            }
        }
        symbols_.modules.add(std::move(names.sources));
        for (Problem& warning : names.warnings) {
            const bool is_new = std::ranges::find(symbols_.warnings, warning) == symbols_.warnings.end();
            if (is_new) symbols_.warnings.push_back(std::move(warning));
        }
    }

    Symbols finish() && { return std::move(symbols_); }

private:
    Symbols symbols_;
    std::unordered_map<std::string, SourceFileId> known_files_;
};

}  // namespace

Symbols symbolize(const Profile& profile, ModuleStore& modules, unsigned jobs) {
    Table<Module, std::vector<LocationId>> locations(profile.modules.size());
    for (const LocationId id : profile.locations.ids()) locations[profile.locations[id].module].push_back(id);

    Table<Location, ResolvedLocation> resolved(profile.locations.size());
    std::vector<ModuleNames> named(profile.modules.size());
    const CostShares shares{profile};
    std::atomic<std::uint64_t> done = 0;
    parallel_for(named.size(), jobs, [&](std::size_t index) {
        const ModuleId id{static_cast<std::uint32_t>(index)};
        modules.progress().update("naming the code of each library", done, named.size());
        named[index] = name_module({profile, id, locations[id], modules, shares, resolved});
        ++done;
    });

    SymbolsBuilder builder{std::move(resolved)};
    for (const ModuleId id : locations.ids()) builder.add(std::move(named[id.index]), locations[id]);
    Symbols symbols = std::move(builder).finish();
    for (Problem& warning : idle_reference_warnings(profile, symbols, modules.search()))
        symbols.warnings.push_back(std::move(warning));
    return symbols;
}

}  // namespace mpiprof
