// What a rank records of its processor, so that loops can be judged on another machine.
#pragma once

#include <cstdint>
#include <string>

namespace mpiprof {

struct Cpu {
    std::string model;              ///< only for telling two kinds apart; empty where not known
    std::uint32_t vector_bits = 0;  ///< the widest for floating point; 0 where not known
};

Cpu this_cpu();

}  // namespace mpiprof
