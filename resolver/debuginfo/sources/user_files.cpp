#include "resolver/debuginfo/sources/user_files.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "resolver/debuginfo/identity.hpp"
#include "resolver/parallel/parallel_for.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Fewer named functions in their places could be chance: most programs have _start at one address.
constexpr std::size_t significant_function_count = 3;

/// Lists regular files in a fixed order. It follows links, as Spack's views need, and visits nothing twice.
class FolderWalk {
public:
    FolderWalk(const std::string& folder, Progress& progress)
        : activity_{"searching " + folder}, progress_{progress} {
        visit(std::filesystem::absolute(folder).lexically_normal());
    }

    const std::vector<std::string>& files() const { return files_; }

private:
    void visit(const std::filesystem::path& path) {
        struct stat status {};
        if (stat(path.c_str(), &status) != 0 || !seen_.emplace(status.st_dev, status.st_ino).second) return;
        if (S_ISREG(status.st_mode) && status.st_size > EI_NIDENT) files_.push_back(path);
        if (!S_ISDIR(status.st_mode)) return;

        progress_.update(activity_, files_.size(), 0);
        // Links come last, so that a library is known by its own, fullest name.
        std::set<std::pair<bool, std::filesystem::path>> children;
        std::error_code error;
        std::error_code ignored;
        for (std::filesystem::directory_iterator child{path, error}; !error && child != end(child);
             child.increment(error)) {
            children.emplace(child->is_symlink(ignored), child->path());
        }
        for (const auto& child : children) visit(child.second);
    }

    std::string activity_;
    Progress& progress_;
    std::set<std::pair<dev_t, ino_t>> seen_;
    std::vector<std::string> files_;
};

/// Null for whatever else lies in the folder.
std::shared_ptr<const ElfFile> open_if_elf(const std::string& path) {
    std::array<char, SELFMAG> magic{};
    std::ifstream{path, std::ios::binary}.read(magic.data(), magic.size());
    if (std::string_view{magic.data(), magic.size()} != ELFMAG) return nullptr;
    try {
        return ElfFile::open(path);
    } catch (const Error&) {
        return nullptr;
    }
}

void require_folder(const std::string& option, const std::string& path) {
    std::error_code error;
    if (const std::filesystem::directory_iterator probe{path, error}; !error) return;
    throw Error{{.what = "cannot search " + option + ' ' + path + ": " + error.message(),
                 .remedy = error == std::errc::not_a_directory
                               ? "give the folder that contains the file; for a package, use --package"
                               : "check the path, and that you may read the folder"}};
}

/// libfoo.so.1.2 for libfoo.so.1, and libfoo.so.1.2.debug or libfoo.so.1.2-3.el9.debug for that.
bool is_named_after(std::string_view name, std::string_view original) {
    if (original.empty() || !name.starts_with(original)) return false;
    const std::string_view rest = name.substr(original.size());
    return rest.empty() || rest.starts_with('.') || (rest.starts_with('-') && rest.ends_with(".debug"));
}

}  // namespace

UserFiles::UserFiles(const SymbolSearch& search, Progress& progress) {
    if (!search.sysroot.empty()) require_folder("--sysroot", search.sysroot);
    for (const std::string& folder : search.debug_dirs) {
        require_folder("--debug-dir", folder);
        add_folder(folder, "", progress);
    }
    for (const std::string& package : search.packages) {
        add_folder(unpack_package(package, progress), package, progress);
    }
    // A reference that is the same build needs no matching.
    for (const std::string& path : search.match_with) {
        if (const auto file = open_if_elf(path))
            entries_.push_back({.path = path, .option = "--match-with", .build_id = file->build_id()});
    }
}

void UserFiles::add_folder(const std::string& folder, const std::string& package, Progress& progress) {
    const FolderWalk walk{folder, progress};
    const std::string activity = "reading " + (package.empty() ? folder : package);
    std::vector<Entry> found(walk.files().size());
    parallel_for(found.size(), 0, [&](std::size_t index) {
        progress.update(activity, index, found.size());
        if (const auto file = open_if_elf(walk.files()[index])) {
            found[index] = {file->path(),
                            package.empty() ? "--debug-dir" : "--package",
                            package,
                            file->build_id(),
                            file->dynamic_info().soname,
                            code_ranges(*file)};
        }
    });
    // A dwz file has a build-id and no code; an object file has neither.
    for (Entry& entry : found) {
        if (!entry.build_id.empty() || !entry.code.empty()) entries_.push_back(std::move(entry));
    }
}

Leads UserFiles::by_build_id(const Wanted& wanted) const {
    Leads leads;
    for (const Entry& entry : entries_) {
        if (same_build_id(wanted.build_id, entry.build_id)) leads.push_back(entry.lead());
    }
    return leads;
}

Leads UserFiles::by_likeness(const Wanted& wanted) const {
    if (entries_.empty() || wanted.module.kind != ModuleKind::file) return {};
    const std::string_view name = base_name(wanted.module.path);
    const ElfFile* const code = wanted.code;
    const std::string soname = code != nullptr ? code->dynamic_info().soname : "";
    const auto link = code != nullptr ? code->debug_link() : std::nullopt;
    const auto layout = code != nullptr ? code_ranges(*code) : std::vector<AddressRange>{};

    Leads leads;
    for (const Entry& entry : entries_) {
        const std::string_view entry_name = base_name(entry.path);
        const bool has_its_name = is_named_after(entry_name, name) || is_named_after(name, entry.soname) ||
                                  (!soname.empty() && entry.soname == soname) ||
                                  (link && entry_name == link->name);
        if (entry.code.empty() || (!has_its_name && entry.code != layout)) continue;
        leads.push_back(entry.lead());
        if (link) leads.back().crc = link->crc;
    }
    std::stable_partition(leads.begin(), leads.end(),
                          [&](const Lead& lead) { return base_name(lead.path) == name; });
    return leads;
}

Leads UserFiles::by_functions(const Wanted& wanted) const {
    const std::vector<KnownEntry>& functions = wanted.module.evidence.entries;
    if (wanted.code != nullptr || !wanted.build_id.empty() || functions.size() < significant_function_count)
        return {};

    Leads leads;
    for (const Entry& entry : entries_) {
        const auto has_room = [&](const KnownEntry& function) {
            return std::ranges::any_of(entry.code,
                                       [&](AddressRange code) { return code.contains(function.address); });
        };
        const auto file = std::ranges::all_of(functions, has_room) ? open_if_elf(entry.path) : nullptr;
        if (file && check_entries(*file, functions).confirmed >= significant_function_count) {
            leads.push_back(entry.lead());
        }
    }
    return leads;
}

Leads UserFiles::useless_packages(const Wanted& wanted) const {
    Leads leads;
    for (const std::string& package : wanted.search.packages) {
        const auto has_it = [&](const Entry& entry) {
            return entry.package == package && same_build_id(wanted.build_id, entry.build_id);
        };
        if (wanted.build_id.empty() || std::ranges::any_of(entries_, has_it)) continue;
        leads.push_back(
            {.path = package, .found_by = "--package", .failure = "it holds no file of this build-id"});
    }
    return leads;
}

}  // namespace mpiprof
