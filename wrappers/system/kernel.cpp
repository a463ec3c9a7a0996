#include "wrappers/system/kernel.hpp"

#include <sys/utsname.h>

#include <cstdio>
#include <string>

#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

std::pair<int, int> version_of(const char* release) {
    std::pair version{0, 0};
    std::sscanf(release, "%d.%d", &version.first, &version.second);
    return version;
}

}  // namespace

std::pair<int, int> kernel_version() {
    utsname system{};
    uname(&system);
    return version_of(system.release);
}

bool defers_cpu_timers(std::string_view release, std::string_view machine,
                       const std::filesystem::path& root) {
    const std::string name{release};
    if (version_of(name.c_str()) >= (machine == "x86_64" ? std::pair{5, 10} : std::pair{6, 1})) return true;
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
