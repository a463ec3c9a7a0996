// This folder names the functions of a stripped file by comparing its code with a reference: another build of
// the same library, or its static archive. image.hpp reduces both builds to their functions' shapes and
// references, comparison.hpp judges one pair of functions, and pairing.hpp decides which is which. Where the
// evidence is not clear, a function gets no name.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/symbol_search.hpp"
#include "resolver/model/symbols.hpp"

namespace mpiprof {

struct MatchedFunction {
    AddressRange range;  ///< in the stripped file
    std::string name;    ///< as in a symbol table: not demangled

    /// Where the instructions correspond one to one and the reference has DWARF: the file and the
    /// function's entry there, so that lines can be looked up at the same distance from the entry.
    std::shared_ptr<const ElfFile> twin_file;
    ElfAddress twin_entry{};
};

struct CodeMatch {
    std::vector<MatchedFunction> functions;  ///< by address
    std::string reference;                   ///< the file that gave them; empty where all were refused
    std::vector<Candidate> candidates;
};

/// Whether the static archive beside a library, which the user did not ask for, is worth its time.
enum class Archives { used, skipped };

/// Tries search.match_with, files.other_builds and the static archive beside files.code.
CodeMatch match_code(const ModuleFiles& files, const SymbolSearch& search,
                     Archives archives = Archives::used);

/// Throws an Error for a file of --match-with that cannot be read, or is neither an ELF file nor an archive.
void require_references(const SymbolSearch& search);

/// One for each file of --match-with that named nothing. Being refused for some modules is normal, since all
/// are tried.
std::vector<Problem> idle_reference_warnings(const Profile& profile, const Symbols& symbols,
                                             const SymbolSearch& search);

}  // namespace mpiprof
