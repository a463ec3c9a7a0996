#include "resolver/debuginfo/remedy/distribution.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <map>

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

bool is_system_path(std::string_view path) {
    return (path.starts_with("/usr/") && !path.starts_with("/usr/local/")) || path.starts_with("/lib") ||
           path.starts_with("/bin/") || path.starts_with("/sbin/");
}

/// `file` is a word for the shell, and may be a pattern.
std::string fetch_then_add(const std::string& command, const std::string& file) {
    return fmt::format("fetch its debug package, which needs no root:\n  {}\nthen add --package {}", command,
                       file);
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

std::string Distribution::server_advice() const {
    const char* const asked = std::getenv("DEBUGINFOD_URLS");
    const bool was_asked =
        asked != nullptr && std::string_view{asked}.find(server_) != std::string_view::npos;
    return server_.empty() || was_asked ? "" : "let mpiprof download it: export DEBUGINFOD_URLS=" + server_;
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
    const std::string server = server_advice();
    return advice.empty() || server.empty() ? advice + server : advice + "\nor " + server;
}

std::string Distribution::package_for_kernel(const std::string& release) const {
    if (release.empty()) return "";
    if (family_ == Family::debian) {
        const std::string name = shell_quote("linux-image-" + release + "-dbg");
        return fetch_then_add("apt-get download " + name, name + "_*deb");
    }
    if (family_ == Family::red_hat) {
        const std::string name = shell_quote("kernel-debuginfo-" + release);
        return fetch_then_add("dnf download --enablerepo='*debug*' " + name, name + ".rpm");
    }
    return server_advice();
}

}  // namespace mpiprof
