// From the ELF addresses of one module to functions, inlined calls and lines.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/elf/debug_info.hpp"
#include "resolver/match/code_match.hpp"
#include "resolver/symbols/symbol_table.hpp"

namespace mpiprof {

/// All that is known of one address. Names are not demangled (see names.hpp).
struct NamedPlace {
    NamedBy named_by = NamedBy::address;
    std::string_view symbol;           ///< of the physical function or its piece; empty without a name
    std::optional<AddressRange> code;  ///< of that piece; without a name, from .eh_frame
    ElfAddress entry{};                ///< of the whole function; the address itself where `code` is unknown
    std::vector<SourceFrame> frames;   ///< innermost first, never empty; the last is the physical function

    std::string_view whole_symbol;  ///< the name at `entry`
    std::string_view symbol_file;   ///< the source file of a static function, by the symbol table
    std::string_view producer;      ///< see SourceStack

    /// Empty where the frame has no name.
    std::string_view name_of(const SourceFrame& frame) const {
        if (&frame == &frames.back()) return symbol;
        return frame.function != nullptr ? frame.function->name : "";
    }
};

/// For one thread at a time. The names and paths in its answers live as long as it does.
class FileSymbolizer {
public:
    /// With `expected`, which is sorted, only the symbols near those addresses are read until another is
    /// asked for.
    FileSymbolizer(ModuleFiles files, SymbolSearch search, std::vector<ElfAddress> expected = {});
    ~FileSymbolizer();

    /// One answer for each address, in their order. One call for many is far cheaper than many calls.
    std::vector<NamedPlace> look_up(std::span<const ElfAddress> addresses);

    /// The two halves of that: what the module's own files say, and then what other builds add.
    std::vector<NamedPlace> look_up_exactly(std::span<const ElfAddress> addresses);
    void name_by_matching(std::span<const ElfAddress> addresses, std::span<NamedPlace> places,
                          Archives archives);

    /// Only the innermost source line of each address. That needs no symbols, and starts no matching.
    std::vector<SourcePlace> lines_at(std::span<const ElfAddress> addresses);

    /// All addresses from this expected one to the result get the same answer. Later ones may too.
    ElfAddress last_alike(ElfAddress address);

    const ModuleFiles& files() const;

    /// Of a stripped file perhaps only some. Valid until the next look-up.
    std::span<const CodeSymbol> symbols() const;

    /// Empty until an address in a function without a name has made it worth the work.
    const CodeMatch& match() const;

    /// What was found wrong with the debug information so far.
    std::vector<Problem> warnings() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// The name before the offset in `libfftw3.so.3+0x1b8190`: the soname, else the file's name.
std::string short_module_name(const Module& module, const ModuleFiles& files);

}  // namespace mpiprof
