// The rules that turn a loop's figures into advice. The first that applies speaks.
#include "resolver/analysis/loops/loops.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

/// A division or square root takes about as long as this many other instructions.
constexpr std::size_t weight_of_a_division = 16;

bool is_bound_by_division(const Loop& loop) {
    return (loop.divisions + loop.square_roots) * weight_of_a_division >= loop.body.size();
}

/// The stack stays in the first-level cache.
std::uint32_t bytes_off_the_stack(const Loop& loop) {
    std::uint32_t bytes = 0;
    for (const ListedInstruction& instruction : loop.body) {
        const Operation operation = instruction.operation.value_or(Operation{});
        bytes += operation.on_stack ? 0 : operation.bytes_loaded + operation.bytes_stored;
    }
    return bytes;
}

std::string what_it_divides(const Loop& loop) {
    const std::string divisions = loop.divisions > 0 ? count_of(loop.divisions, "division") : "";
    const std::string roots = loop.square_roots > 0 ? count_of(loop.square_roots, "square root") : "";
    return divisions + (divisions.empty() || roots.empty() ? "" : " and ") + roots;
}

std::string advice_on_control(const Loop& loop) {
    const std::string scalar = loop.vector_bits == 0 ? ", and keeps the compiler from vectorizing it" : "";
    if (loop.branchy) {
        return "It branches" + std::string{loop.calls > 0 ? " and calls" : ""} +
               " inside, which makes the cycle estimate inapplicable" + scalar +
               ": move tests that do not change out of the loop, and turn the rest into selections or filter the data first.";
    }
    return "It makes " + count_of(loop.calls, "call") + ", which makes the cycle estimate inapplicable" +
           scalar + ": inline the callee (-flto), or use a vector version of it.";
}

std::string advice_on_width(const Loop& loop) {
    const std::string offered =
        loop.cpu_vector_bits ? "the CPU has " + std::to_string(*loop.cpu_vector_bits) + "-bit vectors" : "";
    if (loop.vector_bits == 0) {
        return "It is scalar" + (offered.empty() ? "" : ", though " + offered) +
               ": vectorize it with -O3 -march=native, and with restrict or `omp simd` where arrays might overlap.";
    }
    const std::string used = std::to_string(loop.vector_bits) + "-bit vectors";
    if (loop.vector_bits < loop.cpu_vector_bits.value_or(0))
        return "It uses " + used + ", but " + offered + ": build it for this CPU, with -march=native.";
    if (2 * loop.vector_flops < loop.flops)
        return "Less than half of its arithmetic uses its " + used + ": give the rest unit-stride data.";
    if (4 * std::size_t{loop.spills} >= loop.body.size()) {
        return "It is vectorized, but " + std::to_string(loop.spills) +
               " of its instructions spill to the stack: splitting the loop would free registers.";
    }
    const bool moves_much = bytes_off_the_stack(loop) >= 4 * loop.flops;
    return "It is vectorized with " + used +
           (moves_much
                ? " and does little arithmetic for each byte, so memory sets its speed: fuse it with its neighbours, or block it for the cache."
                : " and keeps the arithmetic units busy: only fewer operations will make it faster.");
}

}  // namespace

std::string loop_advice(const Loop& loop) {
    if (loop.undecoded > 0) {
        return count_of(loop.undecoded, "instruction") +
               " of it cannot be decoded, so its counts are incomplete and the cycle estimate does not apply.";
    }
    if (!loop.can_be_estimated()) return advice_on_control(loop);
    if (is_bound_by_division(loop)) {
        return "It is limited by its " + what_it_divides(loop) +
               ": multiply by a reciprocal that is computed once, or share one among several terms.";
    }
    if (loop.estimate && loop.estimate->bottleneck == CycleEstimate::Bottleneck::dependency) {
        return std::string{
                   "It is limited by a dependency chain, because each iteration waits for the one before: "} +
               (loop.flops > 0
                    ? "if it is a sum, use several accumulators, or allow that with `omp simd reduction` or -ffast-math."
                    : "work on several independent chains at once.");
    }
    if (loop.flops == 0 && loop.vector_bits == 0) {
        return "It does no floating-point arithmetic, only moves data or computes with integers: look for a way to run it less often.";
    }
    return advice_on_width(loop);
}

}  // namespace mpiprof
