// The three kinds of address, as types that do not mix. The way from a sample to a name is
// run-time address -> the process's maps -> file offset -> containing PT_LOAD -> ELF address.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace mpiprof {

enum class RuntimeAddress : std::uint64_t {};
enum class FileOffset : std::uint64_t {};
enum class ElfAddress : std::uint64_t {};

/// Points behind a call, so perhaps into the next line or the next function.
enum class ReturnAddress : std::uint64_t {};

constexpr std::uint64_t value(RuntimeAddress address) {
    return static_cast<std::uint64_t>(address);
}
constexpr std::uint64_t value(FileOffset offset) {
    return static_cast<std::uint64_t>(offset);
}
constexpr std::uint64_t value(ElfAddress address) {
    return static_cast<std::uint64_t>(address);
}

/// An address inside the call instruction. The only place that steps back.
constexpr RuntimeAddress call_site(ReturnAddress address) {
    return RuntimeAddress{static_cast<std::uint64_t>(address) - 1};
}

/// ELF addresses from `begin` up to, and without, `end`.
struct AddressRange {
    ElfAddress begin{};
    ElfAddress end{};

    bool contains(ElfAddress address) const { return begin <= address && address < end; }
    std::uint64_t size() const { return value(end) - value(begin); }
    bool operator==(const AddressRange&) const = default;
};

inline AddressRange range_from(ElfAddress begin, std::uint64_t size) {
    return {begin, ElfAddress{value(begin) + size}};
}

/// A PT_LOAD header of the file that ran. A separate debug file has other offsets.
struct Segment {
    FileOffset offset{};
    ElfAddress address{};
    std::uint64_t file_size = 0;
    bool executable = false;

    bool operator==(const Segment&) const = default;
};

inline std::optional<ElfAddress> elf_address(std::span<const Segment> segments, FileOffset offset) {
    for (const Segment& segment : segments) {
        const std::uint64_t inside = value(offset) - value(segment.offset);
        if (inside < segment.file_size) return ElfAddress{value(segment.address) + inside};
    }
    return std::nullopt;
}

enum class Architecture { unknown, x86_64, aarch64, x86, arm };

}  // namespace mpiprof
