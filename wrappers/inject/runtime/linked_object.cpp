#include "wrappers/inject/runtime/linked_object.hpp"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>

#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/inject/runtime/interposed.hpp"

namespace mpiprof {
namespace {

/// Only a hash table tells how many symbols there are. In GNU's, the chain of the last bucket ends with them.
std::size_t count_symbols(const ElfView& elf) {
    if (const auto* table = elf.table<std::uint32_t>(DT_HASH)) return table[1];
    const auto* const table = elf.table<std::uint32_t>(DT_GNU_HASH);
    if (table == nullptr) return 0;
    const std::uint32_t first_hashed = table[1];
    const std::span buckets{table + 4 + 2 * std::size_t{table[2]}, table[0]};
    std::uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
    if (last < first_hashed) return first_hashed;
    const std::uint32_t* const chains = buckets.data() + buckets.size();
    while ((chains[last - first_hashed] & 1) == 0) ++last;
    return last + 1;
}

std::size_t dynamic_number(const ElfView& elf, std::int64_t tag) {
    const Elf64_Dyn* const entry = elf.find_dynamic(tag);
    return entry != nullptr ? entry->d_un.d_val : 0;
}

std::span<const Elf64_Rela> relocations(const ElfView& elf, std::int64_t tag, std::int64_t size_tag) {
    const auto* const table = elf.table<Elf64_Rela>(tag);
    return {table, table != nullptr ? dynamic_number(elf, size_tag) / sizeof(Elf64_Rela) : 0};
}

}  // namespace

LinkedObject::LinkedObject(const dl_phdr_info& object)
    : elf_{ElfView::of_loaded({object.dlpi_phdr, object.dlpi_phnum}, object.dlpi_addr)},
      names_{elf_.table<char>(DT_STRTAB)} {
    auto* const symbols = const_cast<Elf64_Sym*>(elf_.table<Elf64_Sym>(DT_SYMTAB));
    if (names_ == nullptr || symbols == nullptr) return;
    symbols_ = {symbols, count_symbols(elf_)};
    call_relocations_ = relocations(elf_, DT_JMPREL, DT_PLTRELSZ);
    // The many relocations without a symbol come first.
    const std::span<const Elf64_Rela> data = relocations(elf_, DT_RELA, DT_RELASZ);
    data_relocations_ = data.subspan(std::min(data.size(), dynamic_number(elf_, DT_RELACOUNT)));
}

std::optional<LinkedObject> LinkedObject::containing(Word address) {
    std::optional<LinkedObject> found;
    for_each_object([&](const dl_phdr_info& info) {
        if (const LinkedObject object{info}; object.contains(address)) found = object;
        return !found;
    });
    return found;
}

Word LinkedObject::definition(std::string_view name) const {
    for (const Elf64_Sym& symbol : symbols_) {
        if (symbol.st_shndx != SHN_UNDEF && name_of(symbol) == name) return address_of(symbol);
    }
    return 0;
}

Word LinkedObject::variable(std::string_view name) const {
    Word address = definition(name);
    for_each_reference([&](const char* referred, Word word) {
        if (referred == name) address = word;
    });
    return address;
}

bool LinkedObject::stores_address(const Elf64_Rela& relocation) {
#if defined(__x86_64__)
    constexpr std::array<Word, 3> types{R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64};
#else
    constexpr std::array<Word, 3> types{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};
#endif
    return std::ranges::count(types, ELF64_R_TYPE(relocation.r_info)) != 0 && relocation.r_addend == 0 &&
           relocation.r_offset % sizeof(Word) == 0;
}

const Elf64_Phdr* LinkedObject::segment_at(Word address) const {
    for (const Elf64_Phdr& header : elf_.headers()) {
        if (header.p_type == PT_LOAD && address - elf_.bias() - header.p_vaddr < header.p_memsz)
            return &header;
    }
    return nullptr;
}

/// A whole segment at once, so that the kernel need not split the mapping that profilers have seen.
ObjectWriter::Pages ObjectWriter::pages_around(Word address) const {
    const Word page = getauxval(AT_PAGESZ);
    const Word bias = object_.elf().bias();
    const auto page_start = [&](Word elf_address) { return (bias + elf_address) / page * page; };
    if (const Elf64_Phdr* relro = object_.elf().find_header(PT_GNU_RELRO)) {
        const Pages pages{page_start(relro->p_vaddr), page_start(relro->p_vaddr + relro->p_memsz), PROT_READ};
        if (address >= pages.begin && address < pages.end) return pages;
    }
    const Elf64_Phdr* const segment = object_.segment_at(address);
    if (segment == nullptr || (segment->p_flags & PF_W) != 0) return {};
    return {page_start(segment->p_vaddr), page_start(segment->p_vaddr + segment->p_memsz + page - 1),
            (segment->p_flags & PF_X) != 0 ? PROT_READ | PROT_EXEC : PROT_READ};
}

void ObjectWriter::write(Word& word, Word value) {
    const Pages pages = pages_around(reinterpret_cast<Word>(&word));
    if (pages.begin != open_.begin) {
        protect();
        const int writable = pages.protection | PROT_WRITE;
        if (pages.begin != 0 &&
            system_call(SYS_mprotect, pages.begin, pages.end - pages.begin, writable) != 0)
            return;
        open_ = pages;
    }
    std::atomic_ref{word}.store(value, std::memory_order_release);
}

void ObjectWriter::protect() {
    if (open_.begin != 0) system_call(SYS_mprotect, open_.begin, open_.end - open_.begin, open_.protection);
    open_ = {};
}

/// Before glibc 2.34, some of its functions lie in libpthread.
void* redirect_in_libc(const char* name, void* replacement) {
    Word original = 0;
    for_each_object([&](const dl_phdr_info& info) {
        const std::string_view file = file_name_of(info.dlpi_name);
        if (file != "libc.so.6" && file != "libpthread.so.0") return true;
        const LinkedObject object{info};
        ObjectWriter writer{object};
        for (Elf64_Sym& symbol : object.symbols()) {
            const char* const own = object.name_of(symbol);
            if (*own != *name || symbol.st_shndx == SHN_UNDEF || std::string_view{own} != name) continue;
            original = object.address_of(symbol);
            writer.write(symbol.st_value, reinterpret_cast<Word>(replacement) - object.elf().bias());
        }
        return original == 0;
    });
    return reinterpret_cast<void*>(original);
}

void withdraw_interposer(const char* name, const void* inside) {
    const std::optional<LinkedObject> own = LinkedObject::containing(reinterpret_cast<Word>(inside));
    const Word definition = own ? own->definition(name) : 0;
    if (definition == 0) return;
    for (Elf64_Sym& symbol : own->symbols()) {
        // The loader passes over a symbol without a value.
        if (std::string_view{name} == own->name_of(symbol)) ObjectWriter{*own}.write(symbol.st_value, 0);
    }
    for_each_object([definition](const dl_phdr_info& info) {
        const LinkedObject object{info};
        ObjectWriter writer{object};
        object.for_each_reference([&](const char* /*name*/, Word& word) {
            if (word == definition) writer.write(word, 0);
        });
        return true;
    });
}

}  // namespace mpiprof
