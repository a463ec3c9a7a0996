// The file that ran, where it ran or where the user says that it is now.
#include <filesystem>

#include "resolver/debuginfo/source.hpp"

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
    if (!module.saved_copy.empty()) leads.push_back({module.saved_copy, "the run's copy", Lead::Claim::copy});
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

}  // namespace mpiprof
