// The program or one of its libraries, as the loader has linked it: its dynamic symbols, and the words in
// which it keeps their addresses. Nothing here asks the loader, so dlerror() and load counts are left alone.
#pragma once

#include <link.h>

#include <optional>
#include <span>
#include <string_view>

#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/unwind/thread_state.hpp"

namespace mpiprof {

/// Calls `visit` for each loaded object until it returns false. Meanwhile the list cannot change.
template <class Visit>
void for_each_object(Visit visit) {
    const auto step = [](dl_phdr_info* object, std::size_t /*size*/, void* closure) {
        return (*static_cast<Visit*>(closure))(*object) ? 0 : 1;
    };
    dl_iterate_phdr(step, &visit);
}

class LinkedObject {
public:
    explicit LinkedObject(const dl_phdr_info& object);

    static std::optional<LinkedObject> containing(Word address);

    const ElfView& elf() const { return elf_; }
    std::span<Elf64_Sym> symbols() const { return symbols_; }
    const char* name_of(const Elf64_Sym& symbol) const { return names_ + symbol.st_name; }
    Word address_of(const Elf64_Sym& symbol) const { return elf_.bias() + symbol.st_value; }
    bool contains(Word address) const { return segment_at(address) != nullptr; }

    /// The object's own definition, or 0.
    Word definition(std::string_view name) const;

    /// What the name means to the object's code. A program may hold the copy of a variable that counts.
    Word variable(std::string_view name) const;

    /// Calls `visit(name, word)` for each word that the loader fills with the address of a symbol.
    template <class Visit>
    void for_each_reference(const Visit& visit) const {
        for (const std::span<const Elf64_Rela> table : {data_relocations_, call_relocations_}) {
            for (const Elf64_Rela& relocation : table) {
                if (!stores_address(relocation)) continue;
                visit(name_of(symbols_.data()[ELF64_R_SYM(relocation.r_info)]),
                      *reinterpret_cast<Word*>(elf_.bias() + relocation.r_offset));
            }
        }
    }

private:
    friend class ObjectWriter;

    static bool stores_address(const Elf64_Rela& relocation);
    const Elf64_Phdr* segment_at(Word address) const;

    ElfView elf_;
    const char* names_ = nullptr;
    std::span<Elf64_Sym> symbols_;
    std::span<const Elf64_Rela> data_relocations_;
    std::span<const Elf64_Rela> call_relocations_;
};

/// Changes words of an object that the loader has made read-only, and protects them again when it ends.
class ObjectWriter {
public:
    explicit ObjectWriter(const LinkedObject& object) : object_{object} {}
    ObjectWriter(const ObjectWriter&) = delete;
    ObjectWriter& operator=(const ObjectWriter&) = delete;
    ~ObjectWriter() { protect(); }

    /// Leaves the word as it is where the system forbids the change.
    void write(Word& word, Word value);

private:
    struct Pages {
        Word begin = 0;
        Word end = 0;
        int protection = 0;
    };

    Pages pages_around(Word address) const;
    void protect();

    const LinkedObject& object_;
    Pages open_;
};

}  // namespace mpiprof
