#include "wrappers/inject/runtime/freestanding/elf_view.hpp"

#include <algorithm>

#include "wrappers/rundir/code_hash.hpp"

namespace mpiprof {
namespace {

/// The part of `bytes` that lies in the range.
std::string_view clipped(std::string_view bytes, std::uint64_t start, std::uint64_t size = UINT64_MAX) {
    if (start > bytes.size()) return {};
    return {bytes.data() + start, std::min(size, bytes.size() - start)};
}

template <class Entry>
std::span<const Entry> entries_in(std::string_view bytes) {
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(Entry) != 0) return {};
    return {reinterpret_cast<const Entry*>(bytes.data()), bytes.size() / sizeof(Entry)};
}

std::string_view zero_ended(std::string_view bytes) {
    const std::size_t end = bytes.find('\0');
    return end == std::string_view::npos ? "" : clipped(bytes, 0, end);
}

std::string_view build_id_among(std::string_view notes, std::uint64_t alignment) {
    const auto aligned = [alignment](std::uint64_t size) {
        return (size + alignment - 1) & ~(alignment - 1);
    };
    while (!entries_in<Elf64_Nhdr>(notes).empty()) {
        const Elf64_Nhdr& note = entries_in<Elf64_Nhdr>(notes).front();
        const std::uint64_t contents = aligned(sizeof note + note.n_namesz);
        if (note.n_type == NT_GNU_BUILD_ID &&
            zero_ended(clipped(notes, sizeof note, note.n_namesz)) == "GNU") {
            return clipped(notes, contents, note.n_descsz);
        }
        notes = clipped(notes, aligned(contents + note.n_descsz));
    }
    return {};
}

}  // namespace

bool is_native(const Elf64_Ehdr& header) {
    return std::string_view{reinterpret_cast<const char*>(header.e_ident), SELFMAG} == ELFMAG &&
           header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == this_machine;
}

ElfView ElfView::of_file(std::string_view bytes) {
    ElfView view;
    const std::span<const Elf64_Ehdr> start = entries_in<Elf64_Ehdr>(bytes);
    if (start.empty() || !is_native(start.front())) return view;
    const Elf64_Ehdr& header = start.front();
    view.headers_ =
        entries_in<Elf64_Phdr>(clipped(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
    view.file_ = bytes;
    return view;
}

ElfView ElfView::of_loaded(Headers headers, std::uint64_t bias) {
    ElfView view;
    view.headers_ = headers;
    view.bias_ = bias;
    return view;
}

ElfView ElfView::of_loaded(const Elf64_Ehdr* header) {
    const auto start = reinterpret_cast<std::uintptr_t>(header);
    ElfView view =
        of_loaded({reinterpret_cast<const Elf64_Phdr*>(start + header->e_phoff), header->e_phnum}, 0);
    if (const Elf64_Phdr* first = view.find_header(PT_LOAD)) view.bias_ = start - first->p_vaddr;
    return view;
}

const Elf64_Phdr* ElfView::find_header(std::uint32_t type) const {
    for (const Elf64_Phdr& header : headers_) {
        if (header.p_type == type) return &header;
    }
    return nullptr;
}

FixedText<129> ElfView::build_id() const {
    FixedText<129> hex;
    for (const Elf64_Phdr& header : headers_) {
        if (header.p_type != PT_NOTE || !hex.view().empty()) continue;
        for (const char c : build_id_among(bytes_of(&header), header.p_align == 8 ? 8 : 4)) {
            const auto byte = static_cast<unsigned char>(c);
            hex.add_number(byte / 16U, 16).add_number(byte % 16U, 16);
        }
    }
    return hex;
}

std::uint64_t ElfView::code_hash() const {
    std::uint64_t hash = code_hash_seed;
    for (const Elf64_Phdr& header : headers_) {
        if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
        const std::string_view code = bytes_of(&header);
        hash = extend_code_hash(hash, reinterpret_cast<const unsigned char*>(code.data()), code.size());
    }
    return hash;
}

BuildMark ElfView::build_mark() const {
    BuildMark mark;
    if (mark.add(build_id().view()).view().empty()) mark.add_number(code_hash(), 16);
    return mark;
}

std::string_view ElfView::interpreter() const {
    return zero_ended(bytes_of(find_header(PT_INTERP)));
}

std::uint64_t ElfView::tls_size() const {
    const Elf64_Phdr* header = find_header(PT_TLS);
    return header != nullptr ? header->p_memsz + header->p_align : 0;
}

std::span<const Elf64_Dyn> ElfView::dynamic() const {
    const std::span<const Elf64_Dyn> all = entries_in<Elf64_Dyn>(bytes_of(find_header(PT_DYNAMIC)));
    std::size_t count = 0;
    while (count < all.size() && all[count].d_tag != DT_NULL) ++count;
    return all.first(count);
}

const Elf64_Dyn* ElfView::find_dynamic(std::int64_t tag) const {
    for (const Elf64_Dyn& entry : dynamic()) {
        if (entry.d_tag == tag) return &entry;
    }
    return nullptr;
}

std::string_view ElfView::text_of(const Elf64_Dyn* entry) const {
    return entry != nullptr ? zero_ended(clipped(table_bytes(DT_STRTAB), entry->d_un.d_val)) : "";
}

std::string_view ElfView::table_bytes(std::int64_t tag) const {
    const Elf64_Dyn* entry = find_dynamic(tag);
    if (entry == nullptr) return {};
    // The loader adds the bias to a table's address, unless the dynamic section is read-only.
    const std::string_view bytes = bytes_from(entry->d_un.d_ptr - bias_);
    return bytes.empty() ? bytes_from(entry->d_un.d_ptr) : bytes;
}

std::string_view ElfView::bytes_from(std::uint64_t address) const {
    for (const Elf64_Phdr& header : headers_) {
        const std::uint64_t into = address - header.p_vaddr;
        if (header.p_type != PT_LOAD || into >= header.p_filesz) continue;
        if (!file_.empty()) return clipped(clipped(file_, header.p_offset, header.p_filesz), into);
        if ((header.p_flags & PF_R) == 0) return {};
        return {reinterpret_cast<const char*>(address + bias_), header.p_filesz - into};
    }
    return {};
}

std::string_view ElfView::bytes_of(const Elf64_Phdr* header) const {
    return header != nullptr ? clipped(bytes_from(header->p_vaddr), 0, header->p_filesz) : std::string_view{};
}

}  // namespace mpiprof
