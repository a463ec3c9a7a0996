#include "resolver/symbols/names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <optional>
#include <utility>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::size_t not_found = std::string_view::npos;

std::optional<std::string> demangle_cxx(std::string_view symbol) {
    int status = 0;
    const std::unique_ptr<char, void (*)(void*)> text{
        abi::__cxa_demangle(std::string{symbol}.c_str(), nullptr, nullptr, &status), std::free};
    if (!text) return std::nullopt;
    return text.get();
}

// Compilers write Fortran's own names in lower case, so the capitals between them are unmistakable.

/// `__physics_MOD_advance`
std::optional<std::string> demangle_gfortran(std::string_view symbol) {
    constexpr std::string_view separator = "_MOD_";
    const std::size_t middle = symbol.starts_with("__") ? symbol.find(separator, 3) : not_found;
    if (middle == not_found || symbol.find_first_of(capitals) < middle) return std::nullopt;
    return std::string{symbol.substr(2, middle - 2)}.append("::").append(
        symbol.substr(middle + separator.size()));
}

/// `_QMphysicsFadvancePhelper`: a module, its submodules (S) and a host, and then the procedure.
std::optional<std::string> demangle_flang(std::string_view symbol) {
    if (!symbol.starts_with("_QM") && !symbol.starts_with("_QF")) return std::nullopt;
    std::string name;
    for (std::string_view rest = symbol.substr(2); !rest.empty();) {
        const char tag = rest.front();
        const std::string_view part =
            rest.substr(1, tag == 'P' ? not_found : rest.find_first_of(capitals, 1) - 1);
        if (std::string_view{"MSFP"}.find(tag) == not_found) break;
        name.append(name.empty() ? "" : tag == 'S' ? "." : "::").append(part);
        if (tag == 'P') return name;
        rest.remove_prefix(1 + part.size());
    }
    return std::nullopt;
}

/// `physics_MP_advance_` under -standard-semantics, and `weather_IP_helper_` for a contained procedure. The
/// usual `physics_mp_advance_` could be an external procedure's name too: see source_names.cpp.
std::optional<std::string> demangle_intel(std::string_view symbol) {
    const bool is_lower_case = !symbol.empty() && symbol.front() >= 'a' && symbol.front() <= 'z';
    if (!is_lower_case || !symbol.ends_with('_')) return std::nullopt;
    std::string name{symbol.substr(0, symbol.size() - 1)};
    for (const std::string_view separator : {"_MP_", "_IP_"}) {
        if (const std::size_t place = name.find(separator); place != not_found)
            name.replace(place, separator.size(), "::");
    }
    if (name.find("::") == not_found || name.find_first_of(capitals) != not_found) return std::nullopt;
    return name;
}

std::string_view first_number(std::string_view text) {
    const std::size_t start = text.find_first_of(decimal_digits);
    if (start == not_found) return "0";
    return text.substr(start, text.find_first_not_of(decimal_digits, start) - start);
}

/// `text` without the digits at its end and the letter before them. Empty where it does not end so.
std::string_view before_numbered(std::string_view text, char letter) {
    const std::size_t last = text.find_last_not_of(decimal_digits);
    return last != not_found && last + 1 < text.size() && text[last] == letter ? text.substr(0, last) : "";
}

/// `__nv_solve__F1L38_2`: the numbers of the file, the line and the region.
std::optional<OutlinedCode> parse_nvidia_region(std::string_view symbol) {
    constexpr std::string_view prefix = "__nv_";
    if (!symbol.starts_with(prefix)) return std::nullopt;
    symbol.remove_prefix(prefix.size());
    if (symbol.ends_with('_')) symbol.remove_suffix(1);
    const std::string_view place = before_numbered(symbol, '_');
    const std::string_view host = before_numbered(before_numbered(place, 'L'), 'F');
    if (host.size() < 2 || !host.ends_with('_')) return std::nullopt;
    return OutlinedCode{.host = host.substr(0, host.size() - 1), .number = symbol.substr(place.size() + 1)};
}

/// `L_solve__38__par_loop0_2.5` of ifort and icc, with the line and the region's number.
std::optional<OutlinedCode> parse_intel_region(std::string_view symbol) {
    const std::size_t marker = symbol.starts_with("L_") ? symbol.rfind("__par_") : not_found;
    if (marker == not_found || marker < 2) return std::nullopt;
    const std::string_view host = before_numbered(symbol.substr(2, marker - 2), '_');
    if (host.empty()) return std::nullopt;
    return OutlinedCode{.host = host, .number = first_number(symbol.substr(marker))};
}

/// Takes any number of `.word` and `.word.123` from the end.
std::string_view without_suffixes(std::string_view symbol, std::initializer_list<std::string_view> words) {
    if (symbol.find('.') == std::string_view::npos) return symbol;
    while (true) {
        std::string_view stem = symbol;
        const std::size_t last = stem.find_last_not_of("0123456789");
        if (last != std::string_view::npos && stem[last] == '.') stem = stem.substr(0, last);
        const std::size_t dot = stem.rfind('.');
        if (dot == 0 || dot == std::string_view::npos) return symbol;
        if (std::ranges::find(words, stem.substr(dot + 1)) == words.end()) return symbol;
        symbol = stem.substr(0, dot);
    }
}

std::string plain_name(std::string_view symbol) {
    symbol = without_compiler_suffix(symbol);
    if (auto rust = demangle_rust(symbol)) return std::move(*rust);
    if (auto intel = demangle_intel(symbol)) return std::move(*intel);
    return demangle(symbol);
}

}  // namespace

std::string demangle(std::string_view symbol) {
    if (!symbol.starts_with('_')) return std::string{symbol};
    const std::string_view name = symbol.substr(0, symbol.find('@'));  // as in memcpy@plt
    std::optional<std::string> plain = name.starts_with("_Z") ? demangle_cxx(name) : demangle_rust(name);
    if (!plain) plain = demangle_gfortran(name);
    if (!plain) plain = demangle_flang(name);
    if (!plain) return std::string{symbol};
    return std::move(plain->append(symbol.substr(name.size())));
}

std::string_view without_piece_suffix(std::string_view symbol) {
    return without_suffixes(symbol, {"cold", "part", "isra", "constprop", "localalias", "specialized"});
}

std::string_view without_compiler_suffix(std::string_view symbol) {
    return without_suffixes(without_piece_suffix(symbol), {"lto_priv", "llvm", "__uniq"});
}

std::string function_name(std::string_view symbol) {
    symbol = without_compiler_suffix(symbol);
    if (const auto outlined = parse_outlined(symbol)) return outlined->name_under(plain_name(outlined->host));
    return plain_name(symbol);
}

std::string OutlinedCode::name_under(std::string_view host_name) const {
    std::string name{host_name};
    return name.append(name.empty() ? "" : " ").append("[OpenMP ").append(kind).append(" ").append(number) +
           ']';
}

std::optional<OutlinedCode> parse_outlined(std::string_view symbol) {
    // What follows the host's symbol, by GCC, Clang, flang and ifx.
    constexpr std::array<std::string_view, 6> markers{"._omp_fn.",       ".omp_outlined", ".omp_task_entry",
                                                      ".omp.reduction.", "..omp_par",     ".DIR.OMP."};
    if (auto region = parse_nvidia_region(symbol)) return region;
    if (auto region = parse_intel_region(symbol)) return region;
    if (symbol.find('.') == not_found) return std::nullopt;
    std::size_t start = not_found;
    for (const std::string_view marker : markers) start = std::min(start, symbol.find(marker));
    if (start == not_found) return std::nullopt;
    const std::string_view suffix = symbol.substr(start);
    return OutlinedCode{.host = symbol.substr(0, start),
                        .kind = suffix.find("reduction") != not_found ? "reduction"
                                : suffix.find("_task_") != not_found  ? "task"
                                                                      : "region",
                        .number = first_number(suffix)};
}

bool is_fortran_program(std::string_view symbol) {
    return is_one_of(without_compiler_suffix(symbol), {"MAIN__", "MAIN_", "_QQmain"});
}

}  // namespace mpiprof
