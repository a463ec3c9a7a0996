#include "resolver/symbols/source_names.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "resolver/symbols/code_references.hpp"
#include "resolver/symbols/names.hpp"

namespace mpiprof {
namespace {

std::string_view scoped_name_of(const SourceFrame& frame) {
    return frame.function != nullptr ? frame.function->scoped_name : "";
}

bool has_scope(std::string_view name) {
    return name.find("::") != std::string_view::npos;
}

std::unordered_set<std::string_view> intel_modules_in(const FileSymbolizer& symbolizer) {
    std::unordered_set<std::string_view> modules;
    const auto add = [&](const auto& symbols) {
        for (const auto& symbol : symbols) {
            if (symbol.name.ends_with("._")) modules.insert(symbol.name.substr(0, symbol.name.size() - 2));
        }
    };
    add(symbolizer.symbols());
    if (symbolizer.files().code) add(symbolizer.files().code->dynamic_symbols());
    return modules;
}

}  // namespace

void name_main(const ModuleFiles& files, std::span<NamedPlace> places) {
    const auto lacks_name = [](const NamedPlace& place) {
        return place.named_by == NamedBy::address && place.code;
    };
    if (!files.code || std::ranges::none_of(places, lacks_name)) return;
    const std::optional<ElfAddress> main = find_main(*files.code);
    for (NamedPlace& place : places) {
        if (!lacks_name(place) || place.entry != main) continue;
        place.named_by = NamedBy::symbols;
        place.symbol = place.whole_symbol = "main";
    }
}

std::vector<const NamedPlace*> namesakes_among(std::span<const NamedPlace> places,
                                               std::span<const CodeSymbol> symbols) {
    struct Use {
        ElfAddress entry;
        bool is_shared = false;
    };
    std::unordered_map<std::string_view, Use> uses;
    for (const NamedPlace& place : places) {
        if (!place.symbol_file.empty())
            uses.try_emplace(without_compiler_suffix(place.whole_symbol), Use{place.entry});
    }
    if (uses.empty()) return {};
    for (const CodeSymbol& symbol : symbols) {
        const auto use = uses.find(without_compiler_suffix(symbol.name));
        if (use != uses.end() && use->second.entry != symbol.entry) use->second.is_shared = true;
    }
    std::vector<const NamedPlace*> namesakes;
    for (const NamedPlace& place : places) {
        if (!place.symbol_file.empty() && uses[without_compiler_suffix(place.whole_symbol)].is_shared)
            namesakes.push_back(&place);
    }
    return namesakes;
}

bool needs_more_than_symbol(std::string_view symbol) {
    return is_fortran_program(symbol) || symbol.find('.') != std::string_view::npos ||
           (symbol.ends_with('_') && symbol.find("_mp_") != std::string_view::npos);
}

std::string SourceNames::of(const NamedPlace& place) {
    const std::string_view scoped_name = scoped_name_of(place.frames.back());
    const std::optional<OutlinedCode> outlined = parse_outlined(without_compiler_suffix(place.whole_symbol));
    if (!outlined) return of_procedure(place.whole_symbol, scoped_name);
    if (outlined->host.empty()) return of_code_without_host(place);
    // Only GCC describes a region inside its procedure.
    return outlined->name_under(parse_outlined(scoped_name) ? of_symbol_elsewhere(outlined->host)
                                                            : of_procedure(outlined->host, scoped_name));
}

std::string SourceNames::of_inlined(const Subprogram& function) {
    return of_procedure(function.name, function.scoped_name);
}

std::string SourceNames::of_procedure(std::string_view symbol, std::string_view scoped_name) {
    symbol = without_compiler_suffix(symbol);
    std::string name = function_name(symbol);
    if (!scoped_name.empty() && is_fortran_program(symbol)) return std::string{scoped_name};
    // An external procedure keeps the name by which libraries and C know it, such as dgemm_.
    if (has_scope(scoped_name) && !has_scope(name)) return std::string{scoped_name};
    return of_intel_procedure(symbol).value_or(std::move(name));
}

/// `physics_mp_advance_`. An external procedure may be spelled so too, and both halves may hold `_mp_`
/// themselves. Intel's compilers leave a symbol `physics._` for each module, which settles both.
std::optional<std::string> SourceNames::of_intel_procedure(std::string_view symbol) {
    constexpr std::string_view separator = "_mp_";
    if (!symbol.ends_with('_')) return std::nullopt;
    for (std::size_t end = symbol.find(separator); end != std::string_view::npos;
         end = symbol.find(separator, end + 1)) {
        if (!intel_modules_) intel_modules_ = intel_modules_in(symbolizer_);
        if (!intel_modules_->contains(symbol.substr(0, end))) continue;
        return function_name(std::string{symbol}.replace(end, separator.size(), "_MP_"));
    }
    return std::nullopt;
}

std::string SourceNames::of_symbol_elsewhere(std::string_view symbol) {
    const std::span<const CodeSymbol> symbols = symbolizer_.symbols();
    const auto found = std::ranges::find(symbols, symbol, &CodeSymbol::name);
    if (found == symbols.end()) return function_name(symbol);
    const ElfAddress entry = found->range.begin;
    return of_procedure(symbol,
                        scoped_name_of(symbolizer_.look_up_exactly({&entry, 1}).front().frames.back()));
}

/// A task's or a nested region's function is that of the region around it.
std::string SourceNames::of_code_without_host(const NamedPlace& place) {
    constexpr int deepest_nesting = 8;
    OutlinedCode outlined = parse_outlined(place.whole_symbol).value_or(OutlinedCode{});
    bool is_body = place.whole_symbol.find("_debug__") != std::string_view::npos;
    std::optional<NamedPlace> start = place_that_starts(place);
    for (int depth = 0; start && depth < deepest_nesting; ++depth) {
        const SourceFrame& frame = start->frames.front();
        const std::optional<OutlinedCode> around = parse_outlined(start->name_of(frame));
        if (!around) return outlined.name_under(of_procedure(start->name_of(frame), scoped_name_of(frame)));
        // Without optimization a region is two functions: a wrapper, and the body that it calls.
        if (std::exchange(is_body, false)) outlined = *around;
        start = place_that_starts(*start);
    }
    return outlined.name_under("");
}

/// The call that passes this code to the runtime has the line of its directive, and tells the function even
/// where that was inlined. Without lines, the physical function must do.
std::optional<NamedPlace> SourceNames::place_that_starts(const NamedPlace& outlined) {
    const ElfFile* const code = symbolizer_.files().code.get();
    const std::optional<AddressRange> user =
        code != nullptr ? find_user(*code, symbolizer_.symbols(), outlined.entry) : std::nullopt;
    if (!user) return std::nullopt;
    const Subprogram* const described = outlined.frames.back().function;
    std::vector<ElfAddress> addresses = calls_in(*code, *user);
    addresses.insert(addresses.begin(), user->begin);
    std::vector<NamedPlace> places = symbolizer_.look_up_exactly(addresses);
    for (NamedPlace& call : std::span{places}.subspan(1)) {
        const SourcePlace& at = call.frames.front().place;
        if (described != nullptr && at.line == described->declared.line &&
            at.file == described->declared.file)
            return std::move(call);
    }
    NamedPlace& whole = places.front();
    whole.frames.erase(whole.frames.begin(), whole.frames.end() - 1);
    return std::move(whole);
}

}  // namespace mpiprof
