// LLVM's names for the processors of clusters, by what /proc/cpuinfo says of them.
#include <array>
#include <sstream>

#include "resolver/analysis/loops/loops.hpp"

namespace mpiprof {
namespace {

/// On AArch64, the family is the maker and the model is the part.
struct CpuModels {
    unsigned family;
    unsigned first;
    unsigned last;
    const char* name;
};

// clang-format off
constexpr std::array<CpuModels, 27> cpu_models{{
    {6, 45, 45, "sandybridge"}, {6, 62, 62, "ivybridge"}, {6, 63, 63, "haswell"}, {6, 79, 79, "broadwell"},
    {6, 86, 86, "broadwell"}, {6, 85, 85, "skylake-avx512"}, {6, 87, 87, "knl"}, {6, 106, 108, "icelake-server"},
    {6, 143, 143, "sapphirerapids"}, {6, 207, 207, "sapphirerapids"}, {6, 173, 174, "graniterapids"},
    {23, 0, 47, "znver1"}, {23, 48, 255, "znver2"},
    {25, 16, 31, "znver4"}, {25, 96, 175, "znver4"}, {25, 0, 95, "znver3"}, {26, 0, 255, "znver5"},
    {0x41, 0xd08, 0xd08, "cortex-a72"}, {0x41, 0xd0c, 0xd0c, "neoverse-n1"}, {0x41, 0xd40, 0xd40, "neoverse-v1"},
    {0x41, 0xd49, 0xd49, "neoverse-n2"}, {0x41, 0xd4f, 0xd4f, "neoverse-v2"}, {0x41, 0xd84, 0xd84, "neoverse-v3"},
    {0x43, 0xaf, 0xaf, "thunderx2t99"}, {0x46, 1, 1, "a64fx"}, {0x48, 0xd01, 0xd01, "tsv110"}, {0xc0, 0xac3, 0xac3, "ampere1"},
}};
// clang-format on

}  // namespace

std::optional<std::string> llvm_name_of_cpu(const std::string& model) {
    const bool has_vendor = model.starts_with("GenuineIntel ") || model.starts_with("AuthenticAMD ");
    std::istringstream words{has_vendor ? model.substr(model.find(' ')) : model};
    unsigned family = 0;
    unsigned number = 0;
    words >> (has_vendor ? std::dec : std::hex) >> family >> number;
    for (const CpuModels& models : cpu_models) {
        if (words && models.family == family && models.first <= number && number <= models.last)
            return models.name;
    }
    return std::nullopt;
}

}  // namespace mpiprof
