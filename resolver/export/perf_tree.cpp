// Writes the build-id cache from which perf takes names.
#include <algorithm>
#include <map>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/identity.hpp"
#include "resolver/elf/call_frames.hpp"
#include "resolver/export/viewer_files.hpp"
#include "resolver/report/wording.hpp"

namespace mpiprof {
namespace {

/// The physical function at each address of one module that the profile holds.
using SampledCode = std::map<ElfAddress, FunctionId>;

Table<Module, SampledCode> sampled_code(const ResolvedProfile& resolved) {
    Table<Module, SampledCode> modules{resolved.profile.modules.size()};
    for (const LocationId id : resolved.profile.locations.ids()) {
        const ResolvedLocation& location = resolved.symbols.locations[id];
        if (!location.address) continue;
        modules[resolved.profile.locations[id].module].emplace(*location.address,
                                                               location.frames.back().function);
    }
    return modules;
}

/// Functions by their first address. One that is added later wins where two overlap.
class FunctionOutline {
public:
    void add(NamedRange function) { by_begin_.insert_or_assign(function.range.begin, std::move(function)); }

    std::optional<AddressRange> around(ElfAddress address) const {
        const auto next = by_begin_.upper_bound(address);
        if (next == by_begin_.begin() || !std::prev(next)->second.range.contains(address))
            return std::nullopt;
        return std::prev(next)->second.range;
    }

    /// Those with a name, each cut short where the next begins.
    std::vector<NamedRange> named() const {
        std::vector<NamedRange> functions;
        for (const auto& [begin, function] : by_begin_) {
            if (!functions.empty()) functions.back().range.end = std::min(functions.back().range.end, begin);
            if (!function.name.empty()) functions.push_back(function);
        }
        return functions;
    }

private:
    std::map<ElfAddress, NamedRange> by_begin_;
};

FunctionOutline outline_of(const ModuleFiles& files) {
    FunctionOutline outline;
    const auto add_symbols = [&](const std::vector<ElfSymbol>& symbols) {
        for (const ElfSymbol& symbol : symbols) {
            if (!symbol.is_function || symbol.section == 0 || symbol.size == 0) continue;
            outline.add({{symbol.address, ElfAddress{value(symbol.address) + symbol.size}},
                         std::string{symbol.name} + (files.verified ? "" : " [unverified]")});
        }
    };
    if (files.code) {
        for (const AddressRange range : function_ranges(*files.code)) outline.add({range});
        add_symbols(files.code->dynamic_symbols());
    }
    if (files.debug) add_symbols(files.debug->symbols());
    return outline;
}

/// The files' own symbols, and over them the names of mpiprof's report.
std::vector<NamedRange> made_up_symbols(const ModuleFiles& files, const SampledCode& code,
                                        const Symbols& symbols) {
    const FunctionOutline known = outline_of(files);
    FunctionOutline outline = known;
    for (const auto& [address, function] : code) {
        const ElfAddress entry = std::min(symbols.functions[function].entry.value_or(address), address);
        AddressRange range =
            known.around(address).value_or(AddressRange{address, ElfAddress{value(address) + 1}});
        range.begin = std::max(range.begin, entry);  // one frame description covers all stubs of a PLT
        outline.add({range, marked_name(symbols, function)});
    }
    return outline.named();
}

/// Whether perf finds all of mpiprof's names, and none that needs a mark, in the real files.
bool files_suffice(const ModuleFiles& files, const std::string& build_id, const ModuleSources& sources) {
    const auto is_mini = [](const Candidate& one) {
        return one.accepted && one.found_by == by_mini_debuginfo;
    };
    return files.verified && files.code && files.debug && files.debug->has_symbol_table() &&
           same_build_id(build_id, files.code->build_id()) &&
           same_build_id(build_id, files.debug->build_id()) && sources.matched_with.empty() &&
           std::ranges::none_of(files.candidates, is_mini);
}

/// The names may stem from an earlier report, whose options led to a file that today's do not.
ModuleFiles find_again(Module module, const ModuleSources& sources, const FileFinder& finder) {
    // What came from a server is in its client's cache by now, and nothing else is worth another wait.
    const auto was_downloaded = [](const Candidate& one) {
        return one.accepted && one.found_by == by_debuginfod;
    };
    const Reach reach =
        std::ranges::any_of(sources.candidates, was_downloaded) ? Reach::servers : Reach::local;
    ModuleFiles files = finder.find(module, reach);
    if (files.code || files.debug || module.kind != ModuleKind::file) return files;
    module.saved_copy = sources.symbols_from;
    files = finder.find(module, Reach::local);
    return files.verified ? files : ModuleFiles{};
}

class PerfTreeWriter {
public:
    PerfTreeWriter(const Symbols& symbols, OutputFolder& output, const std::string& tree)
        : symbols_{symbols}, output_{output}, tree_{tree} {}

    /// Throws MalformedInput with the reason where perf cannot be given the names.
    void add(const Module& module, const ModuleFiles& files, const ModuleSources& sources,
             const SampledCode& code) {
        const ElfFile& any = files.code ? *files.code : *files.debug;
        // Where the profile holds no build-id, perf reads it from the file at the module's path.
        const std::string& build_id = module.build_id.empty() ? any.build_id() : module.build_id;
        if (build_id_spellings(build_id).empty()) {
            if (sources.symbols_from == module.path && sources.matched_with.empty()) return;
            throw MalformedInput{"it has no build-id, which perf needs to find them"};
        }
        const std::string entry = tree_ + '/' + build_id_path(build_id);
        if (module.kind == ModuleKind::vdso) return copy(entry + "/vdso", any);
        if (module.kind == ModuleKind::kernel) return copy(entry + "/elf", files.debug ? *files.debug : any);
        if (files_suffice(files, build_id, sources)) {
            copy(entry + "/elf", *files.code);
            if (files.debug != files.code) copy(entry + "/debug", *files.debug);
            return;
        }

        // The symbols go beside the DWARF, since perf looks for lines in the file that gave the names.
        const bool has_lines = files.debug && files.debug->has_dwarf();
        const ElfFile& base = has_lines ? *files.debug : any;
        const std::vector<NamedRange> functions = made_up_symbols(files, code, symbols_);
        const ElfChanges changes{functions, build_id, files.segments};
        const bool is_apart = files.code && !base.has_code();
        output_.write(entry + (is_apart ? "/debug" : "/elf"), changed_copy(base, changes));
        if (!is_apart) return;
        if (files.code->has_symbol_table())
            return output_.write(entry + "/elf", changed_copy(*files.code, changes));
        copy(entry + "/elf", *files.code);
    }

private:
    void copy(const std::string& name, const ElfFile& file) { output_.write(name, as_text(file.image())); }

    const Symbols& symbols_;
    OutputFolder& output_;
    const std::string& tree_;
};

}  // namespace

std::vector<Problem> write_perf_tree(const ResolvedProfile& resolved, const FileFinder& finder,
                                     OutputFolder& output, const std::string& tree) {
    const Table<Module, SampledCode> code = sampled_code(resolved);
    PerfTreeWriter writer{resolved.symbols, output, tree};
    std::vector<Problem> warnings;
    for (const ModuleId id : resolved.profile.modules.ids()) {
        const Module& module = resolved.profile.modules[id];
        const ModuleSources& sources = resolved.symbols.modules[id];
        if (code[id].empty()) continue;
        if (module.kind == ModuleKind::file && sources.symbols_from.empty()) continue;  // all were refused
        const ModuleFiles files = find_again(module, sources, finder);
        try {
            if (files.code || files.debug) {
                writer.add(module, files, sources, code[id]);
            } else if (module.kind == ModuleKind::file) {
                throw MalformedInput{"the file that they came from no longer exists"};
            }
        } catch (const MalformedInput& obstacle) {
            warnings.push_back(
                {.what = "perf will not show the names in " + module.path + ": " + obstacle.what(),
                 .remedy = "mpiprof report shows them"});
        }
    }
    return warnings;
}

}  // namespace mpiprof
