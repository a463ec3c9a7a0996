// The vdso has no file. Where the profile came from the same kernel, this process has it in memory too.
#include <elf.h>
#include <sys/auxv.h>

#include "resolver/debuginfo/source.hpp"

namespace mpiprof {

Leads vdso_leads(const Wanted& wanted) {
    const unsigned long address = getauxval(AT_SYSINFO_EHDR);
    if (wanted.module.kind != ModuleKind::vdso || address == 0) return {};

    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands it over as a number
    const auto* const start = reinterpret_cast<const std::byte*>(address);
    const auto header = Cursor{Bytes{start, sizeof(Elf64_Ehdr)}}.read<Elf64_Ehdr>();
    const std::size_t size = header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize;
    return {{.path = "[vdso]",
             .found_by = "this machine's vdso",
             .image = ElfFile::from_memory({start, start + size}, "[vdso]")}};
}

}  // namespace mpiprof
