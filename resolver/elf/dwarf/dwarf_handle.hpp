// A libdw handle that sees only the sections needed to name code, unpacked by faster means than its own.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "resolver/elf/dwarf/line_program.hpp"
#include "resolver/elf/elf_file.hpp"
#include "resolver/elf/elf_handle.hpp"

namespace mpiprof {

class DwarfHandle {
public:
    /// Appends to `defects` what it cannot read.
    DwarfHandle(std::shared_ptr<const ElfFile> file, std::vector<std::string>& defects);

    Dwarf* get() const { return dwarf_.get(); }  ///< may be null
    const LineSections& line_sections() const { return line_sections_; }

private:
    void begin(const ElfHandle& elf, std::vector<std::string>& defects);
    Bytes load(const ElfSection& section, std::vector<std::string>& defects);

    std::shared_ptr<const ElfFile> file_;
    std::vector<SectionBytes> loaded_;
    LineSections line_sections_;
    std::optional<ElfHandle> elf_;  ///< not the file's own: its section table is edited
    std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace mpiprof
