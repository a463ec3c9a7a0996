#include "resolver/symbols/return_site.hpp"

#include <algorithm>
#include <array>

namespace mpiprof {
namespace {

Bytes bytes_before(const ElfFile& code, ElfAddress address, std::uint64_t size) {
    return code.bytes_at({ElfAddress{value(address) - size}, address});
}

ReturnSite x86_64_return_site(const ElfFile& code, ElfAddress address) {
    constexpr std::string_view sigreturn{"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9};  // mov $15, %rax; syscall
    if (as_text(code.bytes_at({address, ElfAddress{value(address) + sigreturn.size()}})) == sigreturn) {
        return ReturnSite::signal_return;
    }
    const auto is_indirect_call = [&](std::uint64_t size) {
        const Bytes call = bytes_before(code, address, size);
        return !call.empty() && call[0] == std::byte{0xff} && (call[1] & std::byte{0x38}) == std::byte{0x10};
    };
    const bool is_call = as_text(bytes_before(code, address, 5)).starts_with('\xe8') ||
                         std::ranges::any_of(std::array{2U, 3U, 4U, 6U, 7U}, is_indirect_call);
    return is_call ? ReturnSite::call : ReturnSite::other;
}

ReturnSite aarch64_return_site(const ElfFile& code, ElfAddress address) {
    const Bytes before = bytes_before(code, address, sizeof(std::uint32_t));
    if (before.empty()) return ReturnSite::other;
    const auto word = Cursor{before}.read<std::uint32_t>();
    const bool is_bl = (word & 0xfc000000) == 0x94000000;
    const bool is_blr = (word & 0xfefff000) == 0xd63f0000;  // with or without pointer authentication
    return is_bl || is_blr ? ReturnSite::call : ReturnSite::other;
}

}  // namespace

ReturnSite return_site(const ElfFile& code, ElfAddress address) {
    if (code.architecture() == Architecture::x86_64) return x86_64_return_site(code, address);
    if (code.architecture() == Architecture::aarch64) return aarch64_return_site(code, address);
    return ReturnSite::unknown;
}

}  // namespace mpiprof
