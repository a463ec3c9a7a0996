#include "resolver/analysis/libraries/listing.hpp"

#include <algorithm>
#include <iterator>

#include "resolver/analysis/libraries/library_warnings.hpp"
#include "resolver/analysis/libraries/verdicts.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// What the file of an object tells, once it is shown to be the one that ran.
struct FileFacts {
    bool found = false;
    std::string soname;
    std::string debug;
    bool defines_symbol = false;
};

std::string debug_state(const Module& module, const ModuleFiles& files) {
    if (files.debug && files.debug->has_dwarf()) {
        const bool is_own = files.debug->path() == module.path || files.debug->path() == module.saved_copy;
        return is_own ? "embedded" : "separate";
    }
    if (files.debug && files.debug->has_symbol_table()) return "symbols";
    return files.code ? "stripped" : "";
}

bool exports(const ElfFile& file, const std::string& name) {
    return std::ranges::any_of(file.dynamic_symbols(), [&name](const ElfSymbol& symbol) {
        return symbol.name == name && symbol.section != 0 && symbol.binding != ElfSymbol::Binding::local;
    });
}

FileFacts read_facts(const LoadedObject& object, const ListingRequest& request, const FileFinder& finder) {
    const ModuleFiles files = finder.find(object.module, Reach::local);
    FileFacts facts{.found = files.code != nullptr, .debug = debug_state(object.module, files)};
    if (!facts.found) return facts;
    facts.soname = files.code->dynamic_info().soname;
    facts.defines_symbol = request.symbol && exports(*files.code, *request.symbol);
    return facts;
}

void sort_rows(std::vector<LibraryRow>& rows) {
    std::map<std::string, SearchRule> strongest;
    for (const LibraryRow& row : rows) {
        SearchRule& rule = strongest.try_emplace(row.soname, SearchRule::unknown).first->second;
        rule = std::min(rule, row.object->found_by.rule);
    }
    std::ranges::stable_sort(
        rows, {}, [&](const LibraryRow& row) { return std::tie(strongest[row.soname], row.soname); });
}

/// The loader takes the first definition in the order of loading.
std::vector<SymbolProviders> find_providers(const LoadedLibraries& loads,
                                            const std::vector<FileFacts>& facts) {
    std::map<std::vector<const LoadedObject*>, Ranks> chains;
    for (const auto& [order, ranks] : loads.load_orders) {
        std::vector<const LoadedObject*> chain;
        for (const ObjectIndex index : order) {
            const LoadedObject* object = &loads.objects[index];
            if (facts[index].defines_symbol && std::ranges::count(chain, object) == 0)
                chain.push_back(object);
        }
        if (chain.empty()) continue;
        Ranks both;
        std::ranges::set_union(chains[chain], ranks, std::back_inserter(both));
        chains[chain] = std::move(both);
    }
    std::vector<SymbolProviders> providers;
    providers.reserve(chains.size());
    for (const auto& [chain, ranks] : chains) providers.push_back({chain, ranks});
    std::ranges::stable_sort(providers, {}, &SymbolProviders::ranks);
    return providers;
}

void warn_of_unread_files(const LoadedLibraries& loads, const std::vector<FileFacts>& facts,
                          LibraryListing& listing) {
    const auto first = std::ranges::find(facts, false, &FileFacts::found);
    if (first == facts.end()) return;
    const auto count = static_cast<std::uint64_t>(std::ranges::count(facts, false, &FileFacts::found));
    const std::string& path = loads.objects[static_cast<std::size_t>(first - facts.begin())].module.path;
    listing.warnings.push_back({.what = path +
                                        (count > 1 ? " and " + count_of(count - 1, "other file") : "") +
                                        " could not be searched for " + *listing.request.symbol,
                                .cause = "the build that ran is not on this host, or has changed since",
                                .remedy = "add --debug-dir=DIR with a copy of it, or --sysroot=DIR"});
}

}  // namespace

LibraryListing list_libraries(const LoadedLibraries& loads, const ListingRequest& request,
                              const FileFinder& finder) {
    const auto is_listed = [&](const LoadedObject& object) {
        return !object.is_program && matches(object, request.match);
    };
    std::vector<FileFacts> facts(loads.objects.size());
    parallel_for(facts.size(), request.jobs, [&](std::size_t i) {
        if (request.symbol || is_listed(loads.objects[i]))
            facts[i] = read_facts(loads.objects[i], request, finder);
    });

    const std::vector<LibraryVerdict> verdicts = judge_libraries(loads, request.match);
    LibraryListing listing{.loads = &loads,
                           .request = request,
                           .warnings = condense_verdicts(verdicts),
                           .ranks_disagree = std::ranges::any_of(verdicts, &LibraryVerdict::ranks_disagree)};
    for (std::size_t i = 0; i < facts.size(); ++i) {
        const LoadedObject& object = loads.objects[i];
        if (!is_listed(object) || (request.symbol && !facts[i].defines_symbol)) continue;
        listing.rows.push_back(
            {&object, facts[i].soname.empty() ? object.name : facts[i].soname, facts[i].debug});
    }
    sort_rows(listing.rows);
    if (request.symbol) {
        listing.providers = find_providers(loads, facts);
        warn_of_unread_files(loads, facts, listing);
    }
    return listing;
}

}  // namespace mpiprof
