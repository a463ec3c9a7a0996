// `perf record` and `perf buildid-cache` keep files by build-id, so that they outlive a rebuild.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "resolver/debuginfo/build_id.hpp"
#include "resolver/debuginfo/source.hpp"

namespace mpiprof {
namespace {

std::optional<std::string> perf_cache_folder() {
    if (const char* const folder = std::getenv("PERF_BUILDID_DIR")) return folder;
    if (const char* const home = std::getenv("HOME")) return std::string{home} + "/.debug";
    return std::nullopt;
}

}  // namespace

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

}  // namespace mpiprof
