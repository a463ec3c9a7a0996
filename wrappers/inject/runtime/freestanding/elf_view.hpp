// What the loader reads of an ELF object: program headers, notes and the dynamic section.
// The object may be a file's bytes or loaded in this process. Every read is checked against its segments.
#pragma once

#include <elf.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "wrappers/inject/runtime/freestanding/plain_text.hpp"

namespace mpiprof {

#if defined(__x86_64__)
inline constexpr std::uint16_t this_machine = EM_X86_64;
#else
inline constexpr std::uint16_t this_machine = EM_AARCH64;
#endif

/// Whether the header is that of an object which this processor runs.
bool is_native(const Elf64_Ehdr& header);

/// Enough of a build-id, or else of a hash of the code, to tell builds apart.
using BuildMark = FixedText<17>;

class ElfView {
public:
    using Headers = std::span<const Elf64_Phdr>;

    /// Has no headers unless `bytes` are a native object.
    static ElfView of_file(std::string_view bytes);
    static ElfView of_loaded(Headers headers, std::uint64_t bias);

    /// For a loaded object whose ELF header is known to be mapped here: the vdso, or the caller's own.
    static ElfView of_loaded(const Elf64_Ehdr* header);

    Headers headers() const { return headers_; }
    std::uint64_t bias() const { return bias_; }
    const Elf64_Phdr* find_header(std::uint32_t type) const;

    FixedText<129> build_id() const;  ///< lower-case hex, or empty
    std::uint64_t code_hash() const;
    BuildMark build_mark() const;
    std::string_view interpreter() const;

    /// The room that the object's thread-local variables take, with their alignment.
    std::uint64_t tls_size() const;

    std::span<const Elf64_Dyn> dynamic() const;
    const Elf64_Dyn* find_dynamic(std::int64_t tag) const;

    /// The string of an entry such as DT_NEEDED; empty for null. A zero byte follows it.
    std::string_view text_of(const Elf64_Dyn* entry) const;
    std::string_view soname() const { return text_of(find_dynamic(DT_SONAME)); }

    /// The table that an entry such as DT_SYMTAB points to, or null. The caller must know its size.
    template <class Entry>
    const Entry* table(std::int64_t tag) const {
        const std::string_view bytes = table_bytes(tag);
        return bytes.empty() ? nullptr : reinterpret_cast<const Entry*>(bytes.data());
    }

private:
    std::string_view table_bytes(std::int64_t tag) const;

    /// From an ELF address to the end of its segment's file bytes; empty outside all segments.
    std::string_view bytes_from(std::uint64_t address) const;
    std::string_view bytes_of(const Elf64_Phdr* header) const;

    Headers headers_;
    std::uint64_t bias_ = 0;
    std::string_view file_;  ///< empty for a loaded object
};

}  // namespace mpiprof
