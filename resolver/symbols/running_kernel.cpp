#include "resolver/symbols/running_kernel.hpp"

#include <elf.h>

#include <fstream>
#include <sstream>

#include "resolver/bytes/cursor.hpp"
#include "resolver/symbols/symbol_listing.hpp"

namespace mpiprof {
namespace {

std::string kernel_file(const char* path) {
    std::ostringstream text;
    text << std::ifstream{path}.rdbuf();
    return std::move(text).str();
}

std::string kernel_line(const char* path) {
    const std::string text = kernel_file(path);
    return text.substr(0, text.find('\n'));
}

std::string build_id_in_notes(Bytes notes) {
    const auto padding = [](std::uint32_t size) { return -size % 4U; };
    try {
        for (Cursor cursor{notes}; !cursor.at_end();) {
            const auto note = cursor.read<Elf64_Nhdr>();
            const std::string_view owner = as_text(cursor.take(note.n_namesz));
            cursor.skip(padding(note.n_namesz));
            const Bytes content = cursor.take(note.n_descsz);
            if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with("GNU")) return hex_digits(content);
            cursor.skip(padding(note.n_descsz));
        }
    } catch (const MalformedInput&) {
        return {};
    }
    return {};
}

bool is_other_release(const Module& profiled, const RunningKernel& running) {
    return !profiled.kernel.release.empty() && profiled.kernel.release != running.release;
}

}  // namespace

const RunningKernel& running_kernel(const Module& profiled) {
    static const RunningKernel bare{
        .release = kernel_line("/proc/sys/kernel/osrelease"),
        .boot_id = kernel_line("/proc/sys/kernel/random/boot_id"),
        .build_id = build_id_in_notes(bytes_of(kernel_file("/sys/kernel/notes")))};
    if (is_other_release(profiled, bare)) return bare;
    static const std::string kallsyms = kernel_file("/proc/kallsyms");
    static const RunningKernel whole{bare.release, bare.boot_id, bare.build_id, kallsyms,
                                     parse_kallsyms(kallsyms)};
    return whole;
}

KernelVerdict judge_running_kernel(const Module& profiled, const RunningKernel& running) {
    const KernelEvidence& evidence = profiled.kernel;
    if (is_other_release(profiled, running)) {
        return {.reason = "the profile is of Linux " + evidence.release + ", and this is " + running.release};
    }
    const bool same_boot = !evidence.boot_id.empty() && evidence.boot_id == running.boot_id;
    const bool has_build_ids = !profiled.build_id.empty() && !running.build_id.empty();
    if (!same_boot && has_build_ids && !profiled.build_id.starts_with(running.build_id)) {
        return {.reason = "build-id differs"};
    }
    const std::optional<std::uint64_t> start = kallsyms_address(running.kallsyms, "_stext");
    if (!start) return {.reason = "the kernel hides its addresses from this user"};
    // With a build-id and an anchor the module also stands for other hosts' boots of this kernel.
    const bool has_anchor = evidence.anchor_address != RuntimeAddress{};
    if (same_boot && !(has_build_ids && has_anchor))
        return {.accepted = true, .verified = true, .reason = "same boot"};

    const std::optional<std::uint64_t> anchor = kallsyms_address(running.kallsyms, evidence.anchor_symbol);
    if (!anchor || !has_anchor) {
        return {.reason = "the profile does not tell where the kernel lay"};
    }
    const std::uint64_t shift = *anchor - value(evidence.anchor_address);
    if (!has_build_ids && (evidence.release.empty() || shift != 0)) {
        return {.reason = "nothing shows that the profile is of this kernel"};
    }
    const std::uint64_t end = kallsyms_address(running.kallsyms, "_etext").value_or(*start);
    return {.accepted = true,
            .verified = has_build_ids,
            .reason = has_build_ids ? "same build-id" : "same release and address",
            .shift = shift,
            .only_within = AddressRange{ElfAddress{*start}, ElfAddress{end}}};
}

}  // namespace mpiprof
