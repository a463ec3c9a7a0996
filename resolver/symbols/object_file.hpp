// A program or library that the user names, and its addresses answered in llvm-symbolizer's format.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "resolver/symbols/file_symbolizer.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// The file at `path` as a module. Throws an Error where it is no linked ELF file.
Module module_of_file(const std::string& path);

/// Hexadecimal with 0x, or else as llvm-symbolizer reads it: decimal. Bare hex is taken where it has a letter
/// or a leading zero, as in the output of nm and objdump.
std::optional<ElfAddress> parse_address(std::string_view word);

class AddressAnswers {
public:
    using Output = std::function<void(std::string_view)>;

    AddressAnswers(FileSymbolizer& symbolizer, bool demangled, Output output)
        : symbolizer_{symbolizer}, demangled_{demangled}, output_{std::move(output)} {}

    /// Writes an answer for each line. One that is no address is repeated, so that a reader keeps in step.
    void answer(std::span<const std::string_view> lines);

private:
    void append(const NamedPlace& place, std::string& text);
    std::string_view spelling(std::string_view name);

    FileSymbolizer& symbolizer_;
    bool demangled_;
    Output output_;
    std::unordered_map<const char*, std::string> spellings_;  ///< by place: C++ names are long to compare
};

}  // namespace mpiprof
