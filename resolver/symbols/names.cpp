#include "resolver/symbols/names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <optional>

namespace mpiprof {
namespace {

std::optional<std::string> demangle_cxx(std::string_view symbol) {
    int status = 0;
    const std::unique_ptr<char, void (*)(void*)> text{
        abi::__cxa_demangle(std::string{symbol}.c_str(), nullptr, nullptr, &status), std::free};
    if (!text) return std::nullopt;
    return text.get();
}

/// Compilers write Fortran's own names in lower case, so the capitals between them are unmistakable.
std::optional<std::string> demangle_fortran(std::string_view symbol, std::string_view prefix,
                                            std::string_view separator) {
    if (!symbol.starts_with(prefix)) return std::nullopt;
    symbol.remove_prefix(prefix.size());
    const std::size_t middle = symbol.find(separator);
    if (middle == 0 || middle == std::string_view::npos) return std::nullopt;
    const std::string_view module = symbol.substr(0, middle);
    if (std::ranges::any_of(module, [](char c) { return c >= 'A' && c <= 'Z'; })) return std::nullopt;
    return std::string{module}.append("::").append(symbol.substr(middle + separator.size()));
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

}  // namespace

std::string demangle(std::string_view symbol) {
    if (!symbol.starts_with('_')) return std::string{symbol};
    const std::string_view name = symbol.substr(0, symbol.find('@'));  // as in memcpy@plt
    std::optional<std::string> plain = name.starts_with("_Z") ? demangle_cxx(name) : std::nullopt;
    if (!plain) plain = demangle_fortran(name, "__", "_MOD_");  // gfortran
    if (!plain) plain = demangle_fortran(name, "_QM", "P");     // flang
    if (!plain) return std::string{symbol};
    return std::move(plain->append(symbol.substr(name.size())));
}

std::string_view without_piece_suffix(std::string_view symbol) {
    return without_suffixes(symbol, {"cold", "part", "isra", "constprop", "localalias", "specialized"});
}

std::string function_name(std::string_view symbol) {
    // These only keep static functions of one name apart.
    return demangle(without_suffixes(without_piece_suffix(symbol), {"lto_priv", "llvm", "__uniq"}));
}

}  // namespace mpiprof
