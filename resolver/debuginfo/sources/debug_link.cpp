// `objcopy --add-gnu-debuglink` leaves the debug file's name and checksum in the stripped file.
#include <filesystem>

#include "resolver/debuginfo/source.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// With its last slash. Paths are plain text here, since this runs for each of a hundred libraries.
std::string folder_with_slash(const std::string& path) {
    return path.substr(0, path.size() - base_name(path).size());
}

}  // namespace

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

}  // namespace mpiprof
