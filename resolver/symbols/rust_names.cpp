// The only user of libiberty.
#include "resolver/symbols/names.hpp"

#ifdef MPIPROF_HAS_LIBIBERTY

#include <stdexcept>

// From <demangle.h>, which also declares functions of libc in ways that C++ refuses.
extern "C" int rust_demangle_callback(const char* symbol, int options,
                                      void (*print)(const char* text, std::size_t size, void* context),
                                      void* context);

std::optional<std::string> mpiprof::demangle_rust(std::string_view symbol) {
    const bool ends_in_hash = symbol.starts_with("_ZN") && symbol.find("17h") != std::string_view::npos;
    if (!ends_in_hash && !symbol.starts_with("_R")) return std::nullopt;

    // A symbol may refer to its own earlier parts, so a short one can stand for gigabytes.
    const auto append = [](const char* text, std::size_t size, void* context) {
        constexpr std::size_t longest_name = 1 << 16;
        if (static_cast<std::string*>(context)->append(text, size).size() > longest_name)
            throw std::length_error{"too long a name"};
    };
    try {
        std::string name;
        if (rust_demangle_callback(std::string{symbol}.c_str(), 0, append, &name) == 0) return std::nullopt;
        return name;
    } catch (const std::length_error&) {
        return std::nullopt;
    }
}

#else

std::optional<std::string> mpiprof::demangle_rust(std::string_view /*symbol*/) {
    return std::nullopt;
}

#endif
