#include "wrappers/gperftools/imports.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as integers
namespace mpiprof {
namespace {

std::uintptr_t dynamic_value(const link_map& object, Elf64_Sxword tag) {
    for (const Elf64_Dyn* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

/// Some loaders relocate the dynamic section, and some do not.
template <class Entry>
const Entry* dynamic_table(const link_map& object, Elf64_Sxword tag) {
    const std::uintptr_t address = dynamic_value(object, tag);
    return reinterpret_cast<const Entry*>(address < object.l_addr ? address + object.l_addr : address);
}

std::span<const Elf64_Rela> relocations(const link_map& object, Elf64_Sxword table, Elf64_Sxword size) {
    return {dynamic_table<Elf64_Rela>(object, table), dynamic_value(object, size) / sizeof(Elf64_Rela)};
}

void overwrite_slot(std::uintptr_t slot, void* target) {
    const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    if (mprotect(reinterpret_cast<void*>(slot - slot % page_size), page_size, PROT_READ | PROT_WRITE) == 0) {
        *reinterpret_cast<void**>(slot) = target;
    }
}

}  // namespace

void redirect_import(void* library, std::string_view name, void* target) {
    link_map* object = nullptr;
    if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0) return;
    const auto* symbols = dynamic_table<Elf64_Sym>(*object, DT_SYMTAB);
    const auto* names = dynamic_table<char>(*object, DT_STRTAB);
    for (const auto table :
         {relocations(*object, DT_RELA, DT_RELASZ), relocations(*object, DT_JMPREL, DT_PLTRELSZ)}) {
        for (const Elf64_Rela& relocation : table) {
            if (name != names + symbols[ELF64_R_SYM(relocation.r_info)].st_name) continue;
            overwrite_slot(object->l_addr + relocation.r_offset, target);
        }
    }
}

}  // namespace mpiprof
// NOLINTEND(performance-no-int-to-ptr)
