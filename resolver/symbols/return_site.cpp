#include "resolver/symbols/return_site.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "wrappers/message/words.hpp"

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

/// A caller's location is the last byte of its call, so it is returned to at a `distance` of 1.
ReturnSite site_behind(const Location& location, const ModuleFiles& files, std::uint64_t distance = 1) {
    const auto* const offset = std::get_if<FileOffset>(&location.position);
    const auto address = offset != nullptr ? elf_address(files.segments, *offset) : std::nullopt;
    if (!address || !files.code) return ReturnSite::unknown;
    return return_site(*files.code, ElfAddress{value(*address) + distance});
}

/// The unwinder places a trampoline at its first byte, and a profiler's own stacks just before it.
bool may_be_signal_trampoline(const Location& location, const ModuleFiles& files) {
    const ReturnSite site = site_behind(location, files);
    return site == ReturnSite::unknown || site == ReturnSite::signal_return ||
           site_behind(location, files, 0) == ReturnSite::signal_return;
}

bool is_in_file(const Profile& profile, StackId frame) {
    const LocationId location = frame ? profile.stacks[frame].location : LocationId{};
    return location && profile.modules[profile.locations[location].module].kind == ModuleKind::file;
}

/// The module's locations that must be return addresses. One under the kernel or a signal's trampoline is
/// an interrupted instruction, and one without a caller in a file may be a broken stack's last word.
std::set<LocationId> call_sites(const NamingTask& task) {
    const Profile& profile = task.profile;
    std::set<std::pair<LocationId, LocationId>> calls;
    for (const StackId id : profile.stacks.ids()) {
        const StackNode& callee = profile.stacks[id];
        if (!is_in_file(profile, callee.caller)) continue;
        const StackNode& caller = profile.stacks[callee.caller];
        if (profile.locations[caller.location].module == task.id && is_in_file(profile, id) &&
            is_in_file(profile, caller.caller)) {
            calls.emplace(caller.location, callee.location);
        }
    }
    std::set<LocationId> sites;
    for (const auto& [site, callee] : calls) {
        const Location& inner = profile.locations[callee];
        const ModuleFiles& files = task.store.files(profile.modules[inner.module], Reach::local);
        if (!may_be_signal_trampoline(inner, files)) sites.insert(site);
    }
    return sites;
}

}  // namespace

ReturnSite return_site(const ElfFile& code, ElfAddress address) {
    if (code.architecture() == Architecture::x86_64) return x86_64_return_site(code, address);
    if (code.architecture() == Architecture::aarch64) return aarch64_return_site(code, address);
    return ReturnSite::unknown;
}

std::optional<ModuleFiles> refuse_by_stacks(const NamingTask& task, const ModuleFiles& files) {
    if (files.verified || !files.code || task.module().kind != ModuleKind::file) return std::nullopt;
    if (task.profile.shape != CostShape::stacks) return std::nullopt;
    const std::set<LocationId> sites = call_sites(task);
    const auto misfits = static_cast<std::size_t>(std::ranges::count_if(sites, [&](LocationId id) {
        return site_behind(task.profile.locations[id], files) == ReturnSite::other;
    }));
    if (misfits * 2 <= sites.size()) return std::nullopt;

    const std::string reason = "the profile's return addresses follow no call in it (" +
                               std::to_string(misfits) + " of " + std::to_string(sites.size()) + ')';
    ModuleFiles refused{.segments = task.module().segments, .candidates = files.candidates};
    for (Candidate& candidate : refused.candidates) {
        if (candidate.accepted) candidate = {candidate.path, candidate.found_by, false, reason};
    }
    refused.warnings.push_back(
        {.what = files.code->path() + " gives no names: " + reason,
         .cause = "it is not the build of " + task.module().path + " that was profiled",
         .remedy = "profile again, or say where that build is: --path-map=" +
                   shell_quote(std::filesystem::path{task.module().path}.parent_path().string()) +
                   "=FOLDER"});
    return refused;
}

}  // namespace mpiprof
