// Installed debug packages file their contents by build-id.
#include "resolver/debuginfo/build_id.hpp"
#include "resolver/debuginfo/source.hpp"

namespace mpiprof {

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

}  // namespace mpiprof
