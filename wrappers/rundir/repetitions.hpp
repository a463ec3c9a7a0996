// Where --repeat puts its runs. The first is the run directory itself; each other is a whole run inside it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace mpiprof {

inline constexpr std::uint32_t most_repetitions = 1000;

/// RUN, or RUN/repeats/<number>. They count from 1.
inline std::filesystem::path repetition_folder(const std::filesystem::path& run, std::uint32_t number) {
    return number == 1 ? run : run / "repeats" / std::to_string(number);
}

}  // namespace mpiprof
