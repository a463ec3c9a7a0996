// The uncompressed kernel, as debug packages and kernel builds install it.
#include "resolver/debuginfo/source.hpp"

namespace mpiprof {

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
