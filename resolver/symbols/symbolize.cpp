#include "resolver/symbols/symbolize.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "resolver/match/code_match.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "resolver/symbols/build_flags.hpp"
#include "resolver/symbols/module_naming.hpp"
#include "resolver/symbols/names.hpp"
#include "resolver/symbols/return_site.hpp"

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

FunctionId FunctionTable::physical(const NamedPlace& place, SourceNames& spelling) {
    FunctionId& id = by_entry_[place.entry];
    if (!id) {
        id = names_.functions.add({.name = spelling.of(place),
                                   .module = module_,
                                   .entry = place.entry,
                                   .named_by = place.named_by,
                                   .symbol = std::string{place.whole_symbol},
                                   .flags = flags_for_speed(place.producer)});
    }

    const Subprogram* const source = place.frames.back().function;
    Function& function = names_.functions[id];
    if (source != nullptr && !function.file) {
        // An assembler declares nothing, but knows the file of each line.
        const std::string_view path = source->declared.file;
        function.file = file(path.empty() ? place.frames.back().place.file : path);
        function.line = source->declared.line;
        function.named_by = place.named_by;
        by_declaration_.try_emplace(declaration_of(*source), id);
    }
    return id;
}

void FunctionTable::mark_namesake(const NamedPlace& place) {
    Function& function = names_.functions[by_entry_.at(place.entry)];
    function.shares_name = true;
    if (!function.file) function.file = file(place.symbol_file);
}

Frames FunctionTable::frames_of(const NamedPlace& place, SourceNames& spelling) {
    const NamedBy named_by = place.named_by == NamedBy::code_match ? NamedBy::code_match : NamedBy::debuginfo;
    Frames frames;
    // Clang inlines the body of an OpenMP region into a wrapper. The two are one frame, at the body's line.
    std::optional<SourcePlace> in_region;
    for (const SourceFrame& call : std::span{place.frames}.first(place.frames.size() - 1)) {
        const std::string_view name = place.name_of(call);
        if (name.empty()) continue;
        const SourcePlace line = std::exchange(in_region, std::nullopt).value_or(call.place);
        if (parse_outlined(name)) {
            in_region = line;
        } else {
            frames.push_back(frame(inlined(*call.function, named_by, spelling), line));
        }
    }
    frames.push_back(frame(physical(place, spelling), in_region.value_or(place.frames.back().place)));
    return frames;
}

FunctionId FunctionTable::listed(std::string_view name, std::optional<ElfAddress> entry, NamedBy named_by,
                                 SourcePlace start) {
    const FunctionId id = plain(function_name(name), entry, named_by, start);
    Function& function = names_.functions[id];
    // A profiler's name is the linker's only if the profiler has not demangled it.
    if (function.symbol.empty() && (named_by == NamedBy::symbols || function.name != name))
        function.symbol = name;
    return id;
}

FunctionId FunctionTable::plain(std::string name, std::optional<ElfAddress> entry, NamedBy named_by,
                                SourcePlace start) {
    FunctionId& id = by_name_[{entry, name}];
    if (!id)
        id = names_.functions.add({std::move(name), module_, entry, file(start.file), start.line, named_by});
    return id;
}

FunctionTable::Declaration FunctionTable::declaration_of(const Subprogram& function) {
    // Units reach one header by different paths. A C++ name is unique without it.
    return {function.declared.line, function.name,
            function.name.starts_with("_Z") ? "" : function.declared.file};
}

SourceFileId FunctionTable::file(std::string_view path) {
    if (path.empty()) return {};
    if (path == last_file_.first) return last_file_.second;
    SourceFileId& id = files_[path];
    if (!id) id = names_.files.add({std::string{path}});
    last_file_ = {path, id};
    return id;
}

FunctionId FunctionTable::inlined(const Subprogram& function, NamedBy named_by, SourceNames& spelling) {
    FunctionId& id = by_declaration_[declaration_of(function)];
    if (!id) {
        id = names_.functions.add({spelling.of_inlined(function), module_, std::nullopt,
                                   file(function.declared.file), function.declared.line, named_by,
                                   std::string{function.name}});
    }
    return id;
}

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
