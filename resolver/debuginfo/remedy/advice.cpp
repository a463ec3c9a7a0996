#include "resolver/debuginfo/remedy/advice.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/source.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// The system's own id, then those of the systems that it derives from.
std::vector<std::string> system_ids(const std::string& sysroot) {
    std::ifstream release{under_root(sysroot + '/', "/etc/os-release")};
    if (!release) release = std::ifstream{under_root(sysroot + '/', "/usr/lib/os-release")};
    std::string own;
    std::string like;
    for (std::string line; std::getline(release, line);) {
        std::erase_if(line, [](char letter) { return letter == '"' || letter == '\''; });
        if (line.starts_with("ID=")) own = line.substr(line.find('=') + 1);
        if (line.starts_with("ID_LIKE=")) like = line.substr(line.find('=') + 1);
    }
    std::vector<std::string> ids{own};
    for (const std::string_view id : split(like, ' ')) ids.emplace_back(id);
    return ids;
}

std::string public_debuginfod(const std::string& id) {
    static const std::map<std::string_view, std::string> servers{
        {"debian", "https://debuginfod.debian.net"},
        {"ubuntu", "https://debuginfod.ubuntu.com"},
        {"fedora", "https://debuginfod.fedoraproject.org"},
        {"centos", "https://debuginfod.centos.org"},
        {"opensuse-tumbleweed", "https://debuginfod.opensuse.org"},
        {"arch", "https://debuginfod.archlinux.org"}};
    const auto server = servers.find(id);
    return server != servers.end() ? server->second : "";
}

std::string advise_server(const std::string& server) {
    const char* const asked = std::getenv("DEBUGINFOD_URLS");
    const bool was_asked = asked != nullptr && std::string_view{asked}.find(server) != std::string_view::npos;
    return server.empty() || was_asked ? "" : "let mpiprof download it: export DEBUGINFOD_URLS=" + server;
}

/// The id of the distribution that spells its kernels' releases so, among those that publish their debug
/// files. Empty for all others.
std::string maker_of_kernel(const std::string& release) {
    constexpr std::array<std::pair<const char*, const char*>, 4> spellings{
        {{"debian", "[0-9]*.[0-9]*[-+]@([0-9]|deb)*-@(amd64|arm64|arm64-16k|686|686-pae|armmp|powerpc64le)"},
         {"ubuntu", "[0-9]*.[0-9]*-+([0-9])-@(generic|generic-64k|lowlatency|aws|azure|gcp|nvidia|oracle)"},
         {"rhel", "*.el[0-9]*"},
         {"fedora", "*.fc[0-9]*"}}};
    for (const auto& [maker, pattern] : spellings) {
        if (fnmatch(pattern, release.c_str(), FNM_EXTMATCH) == 0) return maker;
    }
    return "";
}

bool is_system_path(std::string_view path) {
    return (path.starts_with("/usr/") && !path.starts_with("/usr/local/")) || path.starts_with("/lib") ||
           path.starts_with("/bin/") || path.starts_with("/sbin/");
}

/// `file` is a word for the shell, and may be a pattern.
std::string fetch_then_add(const std::string& command, const std::string& file) {
    return fmt::format("fetch its debug package, which needs no root:\n  {}\nthen add --package {}", command,
                       file);
}

bool has_lines(const ModuleFiles& files) {
    return files.debug && files.debug->has_dwarf();
}

bool is_at_own_path(const Candidate& candidate) {
    return candidate.found_by == by_own_path || candidate.found_by == by_sysroot;
}

/// A refused file that the user put forward as this module, most likely because it has symbols.
const Candidate* offered_rebuild(const ModuleFiles& files) {
    const auto found = std::ranges::find_if(files.candidates, [&](const Candidate& candidate) {
        return !is_at_own_path(candidate) && std::ranges::count(files.other_builds, candidate.path) > 0;
    });
    return found != files.candidates.end() ? &*found : nullptr;
}

/// A refused file at the module's own path.
const Candidate* replacement(const ModuleFiles& files) {
    const auto found = std::ranges::find_if(files.candidates, [](const Candidate& candidate) {
        std::error_code ignored;
        return is_at_own_path(candidate) && !candidate.accepted &&
               std::filesystem::exists(candidate.path, ignored);
    });
    return found != files.candidates.end() ? &*found : nullptr;
}

std::string rerun_with(const Module& module, const std::string& rebuild) {
    const bool is_library = base_name(module.path).find(".so") != std::string_view::npos;
    return is_library ? "run the job again on that build: mpiprof --lib " + shell_quote(rebuild) + " ..."
                      : "run the job again with " + shell_quote(rebuild);
}

std::string bring_the_file(const Module& module) {
    return fmt::format("copy the same build of {} that ran into a folder, and add --debug-dir FOLDER",
                       shell_quote(module.path));
}

std::string one_or_other(const std::string& first, const std::string& second) {
    return first.empty() || second.empty() ? first + second : first + "\nor " + second;
}

std::string package_for(const Module& module, const ModuleFiles& files, Distribution* distribution) {
    if (distribution == nullptr) return "";
    if (!files.code) return files.debug ? "" : distribution->package_for_build(module.build_id);
    const bool is_installed = std::ranges::any_of(files.candidates, [](const Candidate& candidate) {
        return candidate.accepted && is_at_own_path(candidate);
    });
    return is_installed ? distribution->package_for_file(module.path, files.code->build_id())
                        : distribution->package_for_build(files.code->build_id());
}

std::string remedy_for_file(const Module& module, const ModuleFiles& files, Distribution* distribution) {
    if (!files.code) {
        if (has_lines(files) && !files.segments.empty()) return "";
        const std::string again = replacement(files) != nullptr ? "profile again: the file has changed" : "";
        return one_or_other(one_or_other(package_for(module, files, distribution), again),
                            bring_the_file(module));
    }
    if (has_lines(files)) return "";

    const Candidate* const rebuild = offered_rebuild(files);
    const std::string rerun = rebuild != nullptr ? rerun_with(module, rebuild->path) : "";
    const std::string package = package_for(module, files, distribution);
    if (!package.empty() || !rerun.empty()) return one_or_other(package, rerun);
    return one_or_other(
        distribution == nullptr
            ? "add --thorough, which also looks for names in libraries that have little cost (slower)"
            : "",
        "add --debug-dir FOLDER with its unstripped build or its debug file\n"
        "or --match-with FILE with another build that has symbols, or its static archive");
}

/// An image is found by its build-id, and placed by the address of one symbol.
std::string remedy_for_kernel(const Module& module, const Distribution* distribution) {
    const char* const there =
        "report on the machine that was profiled, as a user who may read /proc/kallsyms";
    if (module.build_id.empty() || module.kernel.anchor_address == RuntimeAddress{}) return there;
    const std::string package =
        distribution != nullptr ? distribution->package_for_kernel(module.kernel.release) : "";
    return one_or_other(there,
                        package.empty() ? "add --debug-dir FOLDER with the vmlinux of that kernel" : package);
}

}  // namespace

Distribution::Distribution(const std::string& sysroot) : packages_{sysroot} {
    static const std::map<std::string_view, Family> families{
        {"debian", Family::debian}, {"ubuntu", Family::ubuntu}, {"fedora", Family::red_hat},
        {"rhel", Family::red_hat},  {"suse", Family::suse},     {"sles", Family::suse}};
    const std::vector<std::string> ids = system_ids(sysroot);
    server_ = public_debuginfod(ids.front());
    for (const std::string& id : ids) {
        if (family_ == Family::other && families.contains(id)) family_ = families.at(id);
    }
}

/// Automatic debug packages lie in an archive of their own, which only root could add to apt's sources.
std::string Distribution::dbgsym_download(const DebianPackage& package) const {
    const std::string without_epoch = package.version.substr(package.version.find(':') + 1);
    const std::string file = fmt::format("{}-dbgsym_{}_{}.{}", package.name, without_epoch,
                                         package.architecture, family_ == Family::ubuntu ? "ddeb" : "deb");
    const std::string folder =
        family_ == Family::ubuntu
            ? "https://launchpad.net/ubuntu/+archive/primary/+files"
            : fmt::format("http://debug.mirrors.debian.org/debian-debug/pool/{}/{}/{}", package.component,
                          package.source.substr(0, package.source.starts_with("lib") ? 4 : 1),
                          package.source);
    return fetch_then_add("curl -fLO " + shell_quote(folder + '/' + file), shell_quote(file));
}

std::string Distribution::package_for_build(const std::string& build_id) {
    if (family_ != Family::debian && family_ != Family::ubuntu) return "";
    const std::lock_guard lock{mutex_};
    const auto package = packages_.debug_package_for(build_id);
    if (!package) return "";
    return fetch_then_add("apt-get download " + shell_quote(package->name + '=' + package->version),
                          shell_quote(package->name) + "_*deb");
}

std::string Distribution::package_for_file(const std::string& path, const std::string& build_id) {
    if (!is_system_path(path)) return "";
    std::string advice = package_for_build(build_id);
    if (!advice.empty()) return advice;

    if (family_ == Family::red_hat) {
        advice = fetch_then_add("dnf download --debuginfo $(rpm -qf " + shell_quote(path) + ")",
                                "FILE for each .rpm that it fetched");
    } else if (family_ == Family::suse) {
        advice = fetch_then_add(
            "zypper --plus-content debug --pkg-cache-dir . download $(rpm -qf --qf "
            "'%{NAME}-debuginfo=%{VERSION}-%{RELEASE}' " +
                shell_quote(path) + ")",
            "FILE for the .rpm that it fetched");
    } else if (family_ != Family::other) {
        const std::lock_guard lock{mutex_};
        const auto owner = packages_.owner_of(path);
        if (!owner) return "";
        advice = dbgsym_download(*owner);
    }
    const std::string server = advise_server(server_);
    return advice.empty() || server.empty() ? advice + server : advice + "\nor " + server;
}

/// The profile may come from another machine, or from a container, whose kernel is not its distribution's.
std::string Distribution::package_for_kernel(const std::string& release) const {
    const std::string maker = maker_of_kernel(release);
    std::string package;
    if (maker == "debian" && family_ == Family::debian) {
        const std::string name = shell_quote("linux-image-" + release + "-dbg");
        package = fetch_then_add("apt-get download " + name, name + "_*deb");
    } else if ((maker == "rhel" || maker == "fedora") && family_ == Family::red_hat) {
        const std::string name = shell_quote("kernel-debuginfo-" + release);
        package = fetch_then_add("dnf download --enablerepo='*debug*' " + name, name + ".rpm");
    }
    return package.empty() ? advise_server(public_debuginfod(maker)) : package;
}

std::vector<Problem> refusal_warnings(const Module& module, const ModuleFiles& files) {
    std::vector<Problem> warnings;
    if (const Candidate* const changed = replacement(files);
        changed != nullptr && !files.code && !files.debug) {
        warnings.push_back({.what = changed->path + " gives no names: " + changed->reason,
                            .cause = "it does not seem to be the file that was profiled",
                            .remedy = one_or_other("profile again", bring_the_file(module))});
    }
    if (const Candidate* const rebuild = offered_rebuild(files); rebuild != nullptr && !has_lines(files)) {
        warnings.push_back(
            {.what = fmt::format("{} cannot name the addresses of {}: {}", rebuild->path, module.path,
                                 rebuild->reason),
             .cause =
                 "it is another build, as after a rebuild with -g, and its functions lie at other addresses",
             .remedy = rerun_with(module, rebuild->path)});
    }
    if (const auto link =
            has_lines(files) && !files.supplement ? files.debug->supplement_link() : std::nullopt) {
        warnings.push_back(
            {.what = fmt::format("{} lacks its dwz file {}", files.debug->path(), link->path),
             .cause = "the names of inlined functions and of source files may be missing",
             .remedy = "add the package or folder that holds it, with --package or --debug-dir"});
    }
    return warnings;
}

std::string naming_remedy(const Module& module, const ModuleFiles& files, Distribution* distribution) {
    switch (module.kind) {
        case ModuleKind::file: return remedy_for_file(module, files, distribution);
        case ModuleKind::kernel: return files.debug ? "" : remedy_for_kernel(module, distribution);
        case ModuleKind::vdso:
            return files.code || module.build_id.empty() ? ""
                                                         : "report on a machine that runs the same kernel";
        case ModuleKind::anonymous:
            return "have the JIT compiler write /tmp/perf-PID.map, as `python -X perf` and `node --perf-basic-prof` do";
        case ModuleKind::unknown: break;
    }
    return "";
}

}  // namespace mpiprof
