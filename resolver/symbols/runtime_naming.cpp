#include <functional>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/symbols/label_check.hpp"
#include "resolver/symbols/module_naming.hpp"
#include "resolver/symbols/runtime_symbols.hpp"

namespace mpiprof {
namespace {

using RuntimeLookUp = std::function<const CodeSymbol*(RuntimeAddress)>;

/// Run-time addresses mean nothing from rank to rank, so all that has no name is one function, `rest`.
ModuleNames name_runtime_addresses(const NamingTask& task, const RuntimeLookUp& look_up,
                                   const std::string& rest, const std::string& remedy) {
    ModuleNames names;
    FunctionTable functions{task.id, names};
    for (const LocationId id : task.locations) {
        const Location& location = task.profile.locations[id];
        const Label* const label = location.label ? &task.profile.labels[location.label] : nullptr;
        const auto* const address = std::get_if<RuntimeAddress>(&location.position);
        Frame frame;
        if (const CodeSymbol* const symbol = address != nullptr ? look_up(*address) : nullptr) {
            frame.function = functions.listed(symbol->name, std::nullopt, NamedBy::symbols);
        } else if (label != nullptr && !label->function.empty()) {
            const SourcePlace place{label->file, label->line};
            frame = functions.frame(
                functions.listed(labelled_function(*label), std::nullopt, NamedBy::profile, place), place);
        } else {
            frame.function = functions.plain(rest, std::nullopt, NamedBy::address);
            names.sources.remedy = remedy;
        }
        task.resolved[id] = {std::nullopt, {frame}};
    }
    return names;
}

void note_listing(ModuleSources& sources, Candidate listing) {
    if (listing.accepted) sources.symbols_from = listing.path;
    sources.candidates.push_back(std::move(listing));
}

std::string jit_map_path(const Module& module, const SymbolSearch& search) {
    for (const PathMapping& mapping : search.path_map) {
        if (module.path.starts_with(mapping.from))
            return mapping.to + module.path.substr(mapping.from.size());
    }
    return search.sysroot + module.path;
}

}  // namespace

ModuleNames name_kernel(const NamingTask& task) {
    const Module& module = task.module();
    const bool has_anchor = module.kernel.anchor_address != RuntimeAddress{};
    const ModuleFiles& local = task.store.files(module, Reach::local);
    if (local.debug && has_anchor) return name_from_files(task, local);

    const RunningKernel& running = running_kernel(module);
    const KernelVerdict verdict = judge_running_kernel(module, running);
    // An image is hundreds of megabytes: worth a download only where there are no names without it.
    const ModuleFiles& files =
        verdict.accepted || !has_anchor ? local : task.store.files(module, Reach::servers);
    if (files.debug && has_anchor) return name_from_files(task, files);

    const auto look_up = [&](RuntimeAddress address) {
        const ElfAddress here{value(address) + verdict.shift};
        const bool is_covered =
            verdict.accepted && (!verdict.only_within || verdict.only_within->contains(here));
        return is_covered ? running.symbols.find(here) : nullptr;
    };
    ModuleNames names =
        name_runtime_addresses(task, look_up, "[kernel]", task.store.finder().remedy(module, files));
    names.sources.verified = verdict.verified;
    names.sources.candidates = files.candidates;
    note_listing(names.sources, {"/proc/kallsyms", "the running kernel", verdict.accepted, verdict.reason});
    names.warnings = files.warnings;
    return names;
}

ModuleNames name_code_without_file(const NamingTask& task) {
    if (task.module().kind == ModuleKind::unknown) {
        return name_runtime_addresses(
            task, [](RuntimeAddress) { return nullptr; },
            task.module().path.empty() ? "[unknown]" : task.module().path, "");
    }
    Candidate listing{jit_map_path(task.module(), task.store.search()), "JIT map", true,
                      "it has the process's id"};
    std::optional<MappedFile> map;
    try {
        map.emplace(listing.path);
    } catch (const Error& unreadable) {
        listing.accepted = false;
        listing.reason = unreadable.problem().what;
    }
    const SymbolTable table = map ? parse_jit_map(as_text(map->bytes())) : SymbolTable{};
    ModuleNames names = name_runtime_addresses(
        task, [&](RuntimeAddress address) { return table.find(ElfAddress{value(address)}); },
        "[generated code]",
        "have the runtime write " + task.module().path +
            " (python -X perf, node --perf-basic-prof), and copy it here");
    note_listing(names.sources, std::move(listing));
    return names;
}

}  // namespace mpiprof
