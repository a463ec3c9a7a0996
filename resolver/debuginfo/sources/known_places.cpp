// The sources that need no option: the places where a system keeps programs and their debug files.
#include <elf.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "resolver/bytes/decompress.hpp"
#include "resolver/debuginfo/identity.hpp"
#include "resolver/debuginfo/source.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// A mapping replaces whole folders: /opt/a is no prefix of /opt/ab.
std::optional<std::string> remapped(const std::string& path, const PathMapping& mapping) {
    std::string_view from = mapping.from;
    while (from.ends_with('/')) from.remove_suffix(1);
    if (!path.starts_with(from)) return std::nullopt;
    const std::string rest = path.substr(from.size());
    if (!rest.empty() && !rest.starts_with('/')) return std::nullopt;
    return std::filesystem::path{mapping.to + rest}.lexically_normal();
}

/// Follows links as a process would whose root is `root`. Both paths are relative to it.
std::filesystem::path follow_under(const std::filesystem::path& root, std::filesystem::path reached,
                                   const std::filesystem::path& rest, int& links_left) {
    for (const std::filesystem::path& part : rest) {
        if (part == "/") {
            reached.clear();
        } else if (part == "..") {
            reached = reached.parent_path();
        } else if (part != "." && !part.empty()) {
            std::error_code no_link;
            const auto target = std::filesystem::read_symlink(root / reached / part, no_link);
            const bool follow = !no_link && links_left-- > 0;
            reached = follow ? follow_under(root, reached, target, links_left) : reached / part;
        }
    }
    return reached;
}

/// With its last slash. Paths are plain text here, since this runs for each of a hundred libraries.
std::string folder_with_slash(const std::string& path) {
    return path.substr(0, path.size() - base_name(path).size());
}

std::optional<std::string> perf_cache_folder() {
    if (const char* const folder = std::getenv("PERF_BUILDID_DIR")) return folder;
    if (const char* const home = std::getenv("HOME")) return std::string{home} + "/.debug";
    return std::nullopt;
}

}  // namespace

std::string under_root(const std::string& root, const std::string& path) {
    int links_left = 40;  // as many as Linux follows
    return root / follow_under(root, {}, path, links_left);
}

std::vector<std::string> system_paths(const SymbolSearch& search, const std::string& path) {
    if (search.sysroot.empty()) return {path};
    return {under_root(search.sysroot, path), path};
}

Leads own_file_leads(const Wanted& wanted) {
    const Module& module = wanted.module;
    Leads leads;
    if (!module.saved_copy.empty()) {
        // libdw looks for a package of split DWARF only beside the file that it reads.
        if (std::error_code ignored;
            !module.build_id.empty() && std::filesystem::exists(module.path + ".dwp", ignored))
            leads.push_back({module.path, by_own_path, Lead::Claim::original});
        leads.push_back({module.saved_copy, "the run's copy", Lead::Claim::copy});
    }
    if (module.kind != ModuleKind::file) return leads;

    bool is_elsewhere = !wanted.search.sysroot.empty();
    for (const PathMapping& mapping : wanted.search.path_map) {
        if (const auto path = remapped(module.path, mapping)) {
            leads.push_back({*path, "--path-map", Lead::Claim::copy});
            is_elsewhere = true;
        }
    }
    if (!wanted.search.sysroot.empty()) {
        leads.push_back({under_root(wanted.search.sysroot, module.path), by_sysroot, Lead::Claim::copy});
    }
    // The user said that this machine's file is another one. Only an identity can show otherwise.
    if (!is_elsewhere || !module.build_id.empty() || module.stamp) {
        leads.push_back({module.path, by_own_path, Lead::Claim::original});
    }
    return leads;
}

Leads vdso_leads(const Wanted& wanted) {
    const unsigned long address = getauxval(AT_SYSINFO_EHDR);
    if (wanted.module.kind != ModuleKind::vdso || address == 0) return {};

    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands it over as a number
    const auto* const start = reinterpret_cast<const std::byte*>(address);
    const auto header = Cursor{Bytes{start, sizeof(Elf64_Ehdr)}}.read<Elf64_Ehdr>();
    const std::size_t size = header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize;
    return {{.path = "[vdso]",
             .found_by = "this machine's vdso",
             .image = ElfFile::from_memory({start, start + size}, "[vdso]")}};
}

Leads build_id_tree_leads(const Wanted& wanted) {
    Leads leads;
    for (const std::string& id : build_id_spellings(wanted.build_id)) {
        const std::string entry = build_id_path(id);
        // RPM distributions also link to the code, from a name without suffix.
        for (const std::string& place :
             {"/usr/lib/debug/" + entry + ".debug", "/usr/lib/debug/" + entry, "/usr/lib/" + entry}) {
            for (std::string& path : system_paths(wanted.search, place)) {
                leads.push_back({std::move(path), "build-id tree"});
            }
        }
    }
    return leads;
}

Leads debug_link_leads(const Wanted& wanted) {
    const auto link = wanted.code != nullptr ? wanted.code->debug_link() : std::nullopt;
    if (!link) return {};

    std::error_code gone;
    const std::string real = std::filesystem::canonical(wanted.code->path(), gone);
    std::vector folders{folder_with_slash(gone ? wanted.code->path() : real),
                        folder_with_slash(wanted.module.path)};
    if (folders.front() == folders.back()) folders.pop_back();

    const std::string name{base_name(link->name)};
    Leads leads;
    const auto add = [&](const std::string& path) {
        leads.push_back({.path = path, .found_by = "debuglink", .crc = link->crc});
    };
    for (const std::string& folder : folders) {
        const std::string beside = folder + name;
        add(beside);
        add(std::string{folder}.append(".debug/").append(name));
        const std::string mirrored =
            (beside.starts_with('/') ? "/usr/lib/debug" : "/usr/lib/debug/") + beside;
        for (const std::string& path : system_paths(wanted.search, mirrored)) add(path);
    }
    return leads;
}

Leads perf_cache_leads(const Wanted& wanted) {
    const auto folder = perf_cache_folder();
    if (!folder) return {};

    Leads leads;
    for (const std::string& id : build_id_spellings(wanted.build_id)) {
        const std::string entry = *folder + '/' + build_id_path(id);
        if (access(entry.c_str(), F_OK) != 0) continue;
        // Before Linux 4.8 the entry was the file itself.
        std::error_code ignored;
        if (std::filesystem::is_regular_file(entry, ignored)) leads.push_back({entry, "perf's cache"});
        for (const char* const name : {"/elf", "/debug", "/vdso"}) {
            leads.push_back({entry + name, "perf's cache"});
        }
    }
    return leads;
}

Leads mini_debuginfo_leads(const Wanted& wanted) {
    const ElfSection* const section =
        wanted.code != nullptr ? wanted.code->section(".gnu_debugdata") : nullptr;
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

Leads kernel_image_leads(const Wanted& wanted) {
    const std::string& release = wanted.module.kernel.release;
    if (wanted.module.kind != ModuleKind::kernel || release.empty()) return {};

    Leads leads;
    for (const std::string& place :
         {"/usr/lib/debug/boot/vmlinux-" + release, "/usr/lib/debug/boot/vmlinux-" + release + ".debug",
          "/usr/lib/debug/lib/modules/" + release + "/vmlinux", "/lib/modules/" + release + "/build/vmlinux",
          "/boot/vmlinux-" + release}) {
        for (std::string& path : system_paths(wanted.search, place)) {
            leads.push_back({std::move(path), "kernel image"});
        }
    }
    return leads;
}

}  // namespace mpiprof
