// Which registers and which memory an instruction uses, in terms that hold for x86-64 and AArch64.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>

namespace mpiprof {

/// The general registers come first, by their numbers in the encoding.
using Register = std::uint8_t;
inline constexpr Register first_vector_register = 32;
inline constexpr Register first_mask_register = 64;
inline constexpr Register flags_register = 72;  ///< without the carry, which some instructions leave alone
inline constexpr Register carry_register = 73;
inline constexpr Register x87_register = 74;     ///< any of them
inline constexpr Register memory_register = 75;  ///< for an analysis that follows one place in memory
using RegisterSet = std::bitset<memory_register + 1>;
inline constexpr RegisterSet general_registers{0xffffffffULL};
inline constexpr RegisterSet vector_registers{0xffffffffULL << first_vector_register};

/// constant + factor * register + factor * register
struct LinearSum {
    struct Term {
        Register number = 0;
        std::int64_t factor = 0;  ///< 0 for no term

        bool operator==(const Term&) const = default;
    };

    std::array<Term, 2> terms{};
    std::int64_t constant = 0;

    bool operator==(const LinearSum&) const = default;
};

struct Dataflow {
    RegisterSet reads;  ///< without those that only make the address
    RegisterSet writes;

    /// A vector among its terms makes it a gather or a scatter.
    std::optional<LinearSum> address;
    bool loads = false;
    bool stores = false;

    /// The general register that it computes from others in a way that can be followed.
    std::optional<Register> result;
    LinearSum sum;
    bool adds_loaded = false;  ///< the result is the sum, plus or minus what it loads
    bool multiplies = false;   ///< the result is the product of its two inputs, and `sum` is unused

    RegisterSet address_registers() const {
        RegisterSet registers;
        for (const LinearSum::Term& term : address.value_or(LinearSum{}).terms) {
            if (term.factor != 0) registers.set(term.number);
        }
        return registers;
    }

    bool gathers() const { return (address_registers() & vector_registers).any(); }
};

}  // namespace mpiprof
