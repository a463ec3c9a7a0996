// The names of one module's functions as the programmer wrote them, where the symbol alone does not tell:
//
//     MAIN__             weather                      by the debug information
//     helper.0           physics::advance::helper     the same
//     .omp_outlined..2   solve [OpenMP region 2]      by the code that hands it to OpenMP's runtime
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "resolver/symbols/file_symbolizer.hpp"

namespace mpiprof {

/// Gives the places in a stripped program's main function that name.
void name_main(const ModuleFiles& files, std::span<NamedPlace> places);

/// The places in static functions whose name another one of the module's `symbols` has too.
std::vector<const NamedPlace*> namesakes_among(std::span<const NamedPlace> places,
                                               std::span<const CodeSymbol> symbols);

/// Whether SourceNames may have another name for it than function_name has.
bool needs_more_than_symbol(std::string_view symbol);

/// It may ask the symbolizer for further addresses.
class SourceNames {
public:
    explicit SourceNames(FileSymbolizer& symbolizer) : symbolizer_{symbolizer} {}

    /// Of the physical function at a place that has a name.
    std::string of(const NamedPlace& place);

    std::string of_inlined(const Subprogram& function);

private:
    std::string of_procedure(std::string_view symbol, std::string_view scoped_name);
    std::optional<std::string> of_intel_procedure(std::string_view symbol);
    std::string of_symbol_elsewhere(std::string_view symbol);
    std::string of_code_without_host(const NamedPlace& place);
    std::optional<NamedPlace> place_that_starts(const NamedPlace& outlined);

    FileSymbolizer& symbolizer_;
    std::optional<std::unordered_set<std::string_view>> intel_modules_;
};

}  // namespace mpiprof
