// MiniDebugInfo is an xz-packed ELF file that holds only the symbols which .dynsym lacks.
#include "resolver/bytes/decompress.hpp"
#include "resolver/debuginfo/source.hpp"

namespace mpiprof {

Leads mini_debuginfo_leads(const Wanted& wanted) {
    const Section* const section = wanted.code != nullptr ? wanted.code->section(".gnu_debugdata") : nullptr;
    if (section == nullptr || !section->has_bytes) return {};

    constexpr std::uint64_t largest = std::uint64_t{1} << 30;
    Lead lead{wanted.code->path() + "(.gnu_debugdata)", by_mini_debuginfo, Lead::Claim::embedded};
    try {
        Unpacked unpacked = decompress(Compression::xz, wanted.code->contents(*section), largest);
        if (!unpacked.complete) throw MalformedInput{"its xz data is damaged"};
        lead.image = ElfFile::from_memory(std::move(unpacked.bytes), lead.path);
    } catch (const std::runtime_error& damage) {
        lead.failure = damage.what();
    }
    return {lead};
}

}  // namespace mpiprof
