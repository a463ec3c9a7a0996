#include "resolver/import/saved_copies.hpp"

#include <fmt/format.h>

#include "wrappers/rundir/layout.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {

SavedCopies find_saved_copies(const std::string& run) {
    SavedCopies copies;
    std::error_code no_folder;
    for (const auto& entry : std::filesystem::directory_iterator{saved_object_path(run, ""), no_folder}) {
        copies[entry.path().filename()] = entry.path();
    }
    return copies;
}

void attach_saved_copy(Module& module, const SavedCopies& copies) {
    const std::string name = module.build_id.empty() && module.stamp
                                 ? fmt::format("{}{:x}", code_hash_prefix, module.stamp->code_hash)
                                 : module.build_id;
    const auto copy = copies.find(name);
    module.saved_copy = copy != copies.end() ? copy->second : "";
}

}  // namespace mpiprof
