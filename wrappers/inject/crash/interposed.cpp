#include "wrappers/inject/crash/interposed.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <cstdint>
#include <span>
#include <string_view>

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as integers
namespace mpiprof {
namespace {

std::uintptr_t page_of(std::uintptr_t address) {
    return address - address % getauxval(AT_PAGESZ);
}

/// PROT_NONE where the object does not hold the address.
int protection_at(const dl_phdr_info& object, std::uintptr_t address) {
    int protection = PROT_NONE;
    for (const Elf64_Phdr& header : std::span{object.dlpi_phdr, object.dlpi_phnum}) {
        const std::uintptr_t begin = object.dlpi_addr + header.p_vaddr;
        const std::uintptr_t end = begin + header.p_memsz;
        if (address < begin || address >= end) continue;
        if (header.p_type == PT_GNU_RELRO && address < page_of(end)) return PROT_READ;
        if (header.p_type != PT_LOAD) continue;
        protection = PROT_READ | ((header.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((header.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    }
    return protection;
}

/// Does nothing where the word lies in another object.
void clear_word(const dl_phdr_info& object, std::uintptr_t address) {
    const int protection = protection_at(object, address);
    void* const page = reinterpret_cast<void*>(page_of(address));
    if (protection == PROT_NONE || mprotect(page, 1, protection | PROT_WRITE) != 0) return;
    *reinterpret_cast<std::uintptr_t*>(address) = 0;
    mprotect(page, 1, protection);
}

std::uintptr_t dynamic_value(const dl_phdr_info& object, Elf64_Sxword tag) {
    for (const Elf64_Phdr& header : std::span{object.dlpi_phdr, object.dlpi_phnum}) {
        if (header.p_type != PT_DYNAMIC) continue;
        const auto* entry = reinterpret_cast<const Elf64_Dyn*>(object.dlpi_addr + header.p_vaddr);
        for (; entry->d_tag != DT_NULL; ++entry) {
            if (entry->d_tag == tag) return entry->d_un.d_val;
        }
    }
    return 0;
}

/// Some loaders relocate the dynamic section, and some do not.
template <class Entry>
const Entry* dynamic_table(const dl_phdr_info& object, Elf64_Sxword tag) {
    const std::uintptr_t address = dynamic_value(object, tag);
    return reinterpret_cast<const Entry*>(address < object.dlpi_addr ? address + object.dlpi_addr : address);
}

struct Withdrawal {
    std::string_view name;
    const Elf64_Sym* definition;
};

int withdraw_from(dl_phdr_info* object, std::size_t /*size*/, void* data) {
    const auto& [name, definition] = *static_cast<const Withdrawal*>(data);
    // The loader passes over a symbol without a value.
    clear_word(*object, reinterpret_cast<std::uintptr_t>(&definition->st_value));

    // A probe reads the address as data; calls go through another table.
    const auto* const symbols = dynamic_table<Elf64_Sym>(*object, DT_SYMTAB);
    const auto* const names = dynamic_table<char>(*object, DT_STRTAB);
    const std::size_t count = dynamic_value(*object, DT_RELASZ) / sizeof(Elf64_Rela);
    for (const Elf64_Rela& relocation : std::span{dynamic_table<Elf64_Rela>(*object, DT_RELA), count}) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
        if (ELF64_ST_BIND(symbol.st_info) == STB_WEAK && name == names + symbol.st_name)
            clear_word(*object, object->dlpi_addr + relocation.r_offset);
    }
    return 0;
}

}  // namespace

void withdraw_interposer(const char* name) {
    Dl_info own{};
    Dl_info found{};
    void* definition = nullptr;
    dladdr(reinterpret_cast<void*>(&withdraw_from), &own);
    dladdr1(dlsym(RTLD_DEFAULT, name), &found, &definition, RTLD_DL_SYMENT);
    dlerror();
    if (found.dli_fbase != own.dli_fbase || definition == nullptr) return;
    Withdrawal withdrawal{name, static_cast<const Elf64_Sym*>(definition)};
    dl_iterate_phdr(withdraw_from, &withdrawal);
}

}  // namespace mpiprof
// NOLINTEND(performance-no-int-to-ptr)
