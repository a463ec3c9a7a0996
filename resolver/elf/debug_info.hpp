// What a file's DWARF says of addresses: functions, inlined calls and lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/elf/elf_file.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// What is not known is empty or 0.
struct SourcePlace {
    std::string_view file;
    std::uint32_t line = 0;
    std::uint32_t column = 0;
};

struct Subprogram {
    std::string_view name;  ///< not demangled
    SourcePlace declared;

    /// Only in Fortran: `module::host::procedure`, or the program's name. Code that the compiler has made
    /// inside a procedure has that procedure's.
    std::string_view scoped_name;
};

struct SourceFrame {
    const Subprogram* function = nullptr;  ///< null where only the line is known
    SourcePlace place;
};

struct SourceStack {
    std::vector<SourceFrame> frames;  ///< innermost first; the last is the physical function
    AddressRange code;                ///< the piece of that function which holds the address
    ElfAddress entry{};
    std::string_view producer;  ///< the compiler of its unit, and the flags if that has recorded them
};

/// For one thread at a time. The names and paths in its answers live as long as it does.
class DebugInfo {
public:
    /// `supplement` is the file's dwz file, or null. Damaged DWARF gives fewer answers, never an exception.
    DebugInfo(const std::shared_ptr<const ElfFile>& file, std::shared_ptr<const ElfFile> supplement);
    ~DebugInfo();

    /// `addresses` must rise. Each unit that holds any of them is read once, so ask for many at a time.
    std::vector<SourceStack> look_up(std::span<const ElfAddress> addresses);

    /// How often each function was inlined, by Subprogram::name. It reads every unit.
    std::map<std::string, std::uint32_t> inlined_copies();

    /// Why answers were lacking, where that is known.
    std::vector<Problem> warnings() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof
