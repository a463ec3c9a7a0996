#include "wrappers/rundir/cpu.hpp"

#include <sys/prctl.h>

#include <fstream>

namespace mpiprof {
namespace {

std::uint32_t widest_vector_bits() {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx512f") ? 512 : __builtin_cpu_supports("avx") ? 256 : 128;
#else
    const int sve = prctl(PR_SVE_GET_VL);
    return sve < 0 ? 128 : 8 * static_cast<std::uint32_t>(sve & PR_SVE_VL_LEN_MASK);
#endif
}

}  // namespace

Cpu this_cpu() {
    Cpu cpu{.vector_bits = widest_vector_bits()};
    std::ifstream info{"/proc/cpuinfo"};
    for (std::string line; std::getline(info, line) && !line.empty();) {
        const std::string key = line.substr(0, line.find_first_of("\t:"));
        if (key == "vendor_id" || key == "cpu family" || key == "model" || key == "CPU implementer" ||
            key == "CPU part") {
            cpu.model += (cpu.model.empty() ? "" : " ") + line.substr(line.rfind(' ') + 1);
        }
    }
    return cpu;
}

}  // namespace mpiprof
