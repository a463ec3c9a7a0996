#include "wrappers/system/kernel.hpp"

#include <sys/utsname.h>

#include <cstdio>
#include <string>
#include <utility>

#include "wrappers/system/processes.hpp"

namespace mpiprof {

bool defers_cpu_timers(std::string_view release, std::string_view machine,
                       const std::filesystem::path& root) {
    const std::string name{release};
    std::pair version{0, 0};
    std::sscanf(name.c_str(), "%d.%d", &version.first, &version.second);
    if (version >= (machine == "x86_64" ? std::pair{5, 10} : std::pair{6, 1})) return true;
    std::string configuration = file_text(root / "lib/modules" / name / "config");
    if (configuration.empty()) configuration = file_text(root / "boot" / ("config-" + name));
    return configuration.find("\nCONFIG_POSIX_CPU_TIMERS_TASK_WORK=y") != std::string::npos;
}

bool defers_cpu_timers() {
    utsname system{};
    uname(&system);
    return defers_cpu_timers(system.release, system.machine, "/");
}

}  // namespace mpiprof
