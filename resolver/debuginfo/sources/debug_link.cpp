// `objcopy --add-gnu-debuglink` leaves the debug file's name and checksum in the stripped file.
#include <filesystem>

#include "resolver/debuginfo/source.hpp"

namespace mpiprof {

Leads debug_link_leads(const Wanted& wanted) {
    namespace fs = std::filesystem;
    const auto link = wanted.code != nullptr ? wanted.code->debug_link() : std::nullopt;
    if (!link) return {};

    std::error_code ignored;
    const fs::path name = fs::path{link->name}.filename();
    const fs::path ran_in = fs::path{wanted.module.path}.parent_path();
    const fs::path lies_in = fs::weakly_canonical(wanted.code->path(), ignored).parent_path();

    Leads leads;
    const auto add = [&](const std::string& path) {
        leads.push_back({.path = path, .found_by = "debuglink", .crc = link->crc});
    };
    for (const fs::path& folder : {lies_in, ran_in}) {
        add(folder / name);
        add(folder / ".debug" / name);
        const fs::path mirrored = "/usr/lib/debug" / folder.relative_path() / name;
        for (const std::string& path : system_paths(wanted.search, mirrored)) add(path);
    }
    return leads;
}

}  // namespace mpiprof
