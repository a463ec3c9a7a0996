#include "resolver/api/resolver.hpp"

#include "resolver/analysis/costs/roles.hpp"
#include "resolver/pipeline/load_profile.hpp"
#include "resolver/report/wording.hpp"
#include "resolver/symbols/file_symbolizer.hpp"
#include "resolver/symbols/names.hpp"

namespace mpiprof::api {
namespace {

SymbolSearch inner_search(const Search& search) {
    return {.debug_dirs = search.debug_dirs, .packages = search.packages, .sysroot = search.sysroot};
}

/// Error is not part of the interface, so its whole message goes into a standard exception.
template <class Work>
auto with_plain_errors(const Work& work) try {
    return work();
} catch (const Error& error) {
    throw std::runtime_error{format_problem(error.problem())};
}

std::vector<Frame> frames_at(const CodePlace& place) {
    std::vector<Frame> frames;
    for (const SourceFrame& frame : place.frames) {
        frames.push_back({demangle(place.name_of(frame)), std::string{frame.place.file}, frame.place.line,
                          place.named_by == NamedBy::code_match});
    }
    return frames;
}

Costs costs_of(const ResolvedProfile& resolved) {
    const auto& [profile, symbols] = resolved;
    const Summary summary = summarize(resolved, {});
    const Metric metric = summary.metric ? profile.metrics[summary.metric] : Metric{};
    Costs costs{metric.name, metric.unit, summary.cost.total};
    for (const auto& row : summary.functions) {
        const Function& function = symbols.functions[row.function];
        costs.functions.push_back({function.name, profile.modules[function.module].path,
                                   source_path(symbols, function.file), function.line,
                                   std::string{name_of(function.named_by)},
                                   symbols.modules[function.module].verified, row.self, row.total});
    }
    for (const auto* warnings : {&profile.warnings, &symbols.warnings}) {
        for (const Problem& warning : *warnings) costs.warnings.push_back(format_problem(warning));
    }
    return costs;
}

}  // namespace

std::vector<std::vector<Frame>> symbolize(const std::string& file,
                                          const std::vector<std::uint64_t>& addresses, const Search& search) {
    return with_plain_errors([&] {
        const FileFinder finder{inner_search(search)};
        const Module module{.path = file, .build_id = ElfFile::open(file)->build_id()};
        FileSymbolizer symbolizer{finder.find(module, Reach::servers), inner_search(search)};
        std::vector<ElfAddress> typed;
        for (const std::uint64_t address : addresses) typed.push_back(ElfAddress{address});
        std::vector<std::vector<Frame>> answers;
        for (const CodePlace& place : symbolizer.look_up(typed)) answers.push_back(frames_at(place));
        return answers;
    });
}

Costs read_costs(const std::vector<std::string>& inputs, const Search& search) {
    return with_plain_errors([&] {
        ResolvedProfile resolved = load_profile({inputs, inner_search(search)});
        rename_mpi_aliases(resolved);
        return costs_of(resolved);
    });
}

}  // namespace mpiprof::api
