// The rules that turn a loop's figures into advice. A measurement decides where there is one. Without one,
// any loop that moves through memory may be waiting for it, so no limit in the core is stated as a fact.
#include <fmt/format.h>

#include "resolver/analysis/loops/loops.hpp"
#include "resolver/symbols/build_flags.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// A division or square root takes about as long as this many other instructions.
constexpr std::size_t weight_of_a_division = 16;

/// From so many bytes for each flop on, large arrays keep a core waiting.
constexpr std::uint32_t hungry_bytes_per_flop = 8;

constexpr const char* measuring_tells = " mpiprof loops --measure tells.";

constexpr const char* stride_cure =
    "swap it with the loop around it, or change the data's layout, so that it walks along memory";
constexpr const char* gather_cure = "sort or renumber the data, so that what is used together lies together";
constexpr const char* streaming_cure =
    "fuse it with its neighbours, block it for the cache, or store its data in a smaller type";
constexpr const char* division_cure =
    "multiply by a reciprocal that is computed once, or share one among several terms";

bool divides_much(const Loop& loop) {
    return (loop.divisions + loop.square_roots) * weight_of_a_division >= loop.body.size();
}

std::string what_it_divides(const Loop& loop) {
    const std::string divisions = loop.divisions > 0 ? count_of(loop.divisions, "division") : "";
    const std::string roots = loop.square_roots > 0 ? count_of(loop.square_roots, "square root") : "";
    return divisions + (divisions.empty() || roots.empty() ? "" : " and ") + roots;
}

std::string chain_cure(const Loop& loop) {
    const BuildFlags flags{loop.flags};
    if (loop.chases)
        return "each load needs the address from the one before; keep the elements in an array in their order, or walk several lists at once";
    if (loop.chain == Chain::recurrence)
        return "it is a recurrence, which no compiler can vectorize; interleave several independent ones in one loop";
    if (loop.chain == Chain::none) return "work on several independent chains at once";
    const bool may_offer_flag = flags.are_known() && !flags.may_reorder_sums();
    return std::string{"if it is a sum, use several accumulators"} +
           (may_offer_flag ? flags.lacks_full_optimization()
                                 ? ", or let the compiler do that with -O3 -ffast-math"
                                 : ", or let the compiler do that with -ffast-math"
                           : "");
}

/// Its code shows that no flag has allowed AVX, whether the flags are known or not.
bool lacks_avx(const Loop& loop) {
    return loop.architecture == Architecture::x86_64 && loop.cpu_vector_bits > 128 &&
           std::ranges::none_of(loop.body,
                                [](const ListedInstruction& one) { return one.text.starts_with('v'); });
}

std::string scalar_cure(const Loop& loop) {
    const BuildFlags flags{loop.flags};
    std::vector<std::string> missing;
    if (flags.lacks_full_optimization()) missing.emplace_back("-O3");
    if (lacks_avx(loop) && loop.flops > 0) missing.emplace_back("-march=native");
    const std::string without = flags.has("-fno-tree-vectorize") ? "without -fno-tree-vectorize, " : "";
    const std::string with = missing.empty() ? "" : "with " + join(missing, " ") + ", and ";
    return "vectorize it " + without + with + "with restrict or `omp simd` where arrays might overlap";
}

/// For a loop that the core's throughput limits. GCC prefers 256 bits to 512 on purpose.
std::string throughput_cure(const Loop& loop) {
    if (loop.flops == 0 && loop.vector_bits == 0)
        return "it only moves data or computes with integers, so look for a way to run it less often";
    if (loop.vector_bits == 0) return "it is scalar, so " + scalar_cure(loop);
    const std::string uses = fmt::format("it uses {}-bit vectors", loop.vector_bits);
    if (lacks_avx(loop))
        return fmt::format("{}, but the CPU has {} bits, so build it with -march=native", uses,
                           loop.cpu_vector_bits.value_or(0));
    if (2 * loop.vector_flops < loop.flops)
        return uses + " for less than half of its arithmetic, so give the rest unit-stride data";
    if (4 * std::size_t{loop.spills} >= loop.body.size())
        return fmt::format("{}, but {} of its instructions spill to the stack, so split the loop", uses,
                           loop.spills);
    return uses + " already, so only fewer operations make it faster";
}

std::string advice_on_control(const Loop& loop) {
    const std::string scalar = loop.vector_bits == 0 ? ", and keeps the compiler from vectorizing it" : "";
    if (loop.branchy) {
        return "It branches" + std::string{loop.calls > 0 ? " and calls" : ""} +
               " inside, which makes the cycle estimate inapplicable" + scalar +
               ": move tests that do not change out of the loop, and turn the rest into selections or filter the data first.";
    }
    return "It makes " + count_of(loop.calls, "call") + ", which makes the cycle estimate inapplicable" +
           scalar + ": inline the callee, or use a vector version of it.";
}

std::string describe_stride(std::int64_t bytes) {
    return fmt::format("steps through memory by {} bytes, and wastes most of each cache line",
                       format_count(bytes));
}

std::string advice_by_measurement(const Loop& loop, Bound bound) {
    switch (bound) {
        case Bound::memory:
            if (const auto stride = loop.wasteful_stride())
                return fmt::format("It is limited by memory, because it {}: {}.", describe_stride(*stride),
                                   stride_cure);
            if (loop.gathers > 0)
                return fmt::format("It is limited by memory, from which it gathers through an index: {}.",
                                   gather_cure);
            return fmt::format("It is limited by memory, and wider instructions would wait just as long: {}.",
                               streaming_cure);
        case Bound::dependency:
            return "It is limited by a dependency chain, since each iteration waits for the one before: " +
                   chain_cure(loop) + '.';
        case Bound::division:
            return fmt::format("It is limited by its {}: {}.", what_it_divides(loop), division_cure);
        default:
            if (loop.branchy) return "It is limited by its arithmetic. " + advice_on_control(loop);
            return "It is limited by its arithmetic: " + throughput_cure(loop) + '.';
    }
}

std::optional<std::string> advice_on_addresses(const Loop& loop, const std::string& ending) {
    if (const auto stride = loop.wasteful_stride())
        return fmt::format("It {}: {}.", describe_stride(*stride), stride_cure);
    if (loop.has_variable_stride && !loop.stride_bytes()) {
        return fmt::format(
            "Its stride is set at run time, as along a row of a Fortran array or a column in C. If that is "
            "more than a few elements, it wastes most of each cache line: {}.{}",
            stride_cure, ending);
    }
    if (loop.gathers == 0 || !loop.can_be_estimated()) return std::nullopt;
    return fmt::format("It gathers through an index, so it may be waiting for memory: {}.{}", gather_cure,
                       ending);
}

std::string advice_by_reading(const Loop& loop) {
    const std::string ending = loop.measured ? "" : measuring_tells;
    const bool may_wait = loop.moving_bytes > 0 &&
                          !(loop.measured && loop.measured->in_cache && loop.measured->in_cache->low > 0.7);
    if (const auto advice = may_wait ? advice_on_addresses(loop, ending) : std::nullopt) return *advice;
    if (!loop.can_be_estimated()) return advice_on_control(loop);
    if (loop.measured && loop.measured->is_busy_moving) {
        return "It needs fewer loads and stores: keep values in registers, fuse it with its neighbours" +
               (loop.vector_bits == 0 && loop.gathers == 0 ? ", or " + scalar_cure(loop) : "") + '.';
    }
    const auto in_core = [&](const std::string& claim) {
        if (may_wait) return "Unless it waits for memory, it " + claim + '.' + ending;
        return (loop.measured && loop.moving_bytes > 0 ? "By its code alone, it " : "It ") + claim + '.';
    };
    if (divides_much(loop))
        return in_core(fmt::format("is limited by its {}: {}", what_it_divides(loop), division_cure));
    if (loop.estimate ? loop.estimate->bottleneck == CycleEstimate::Bottleneck::dependency ||
                            loop.chain == Chain::recurrence
                      : loop.chain != Chain::none)
        return in_core("is limited by a dependency chain: " + chain_cure(loop));
    if (may_wait && loop.flops > 0 && loop.moving_bytes >= hungry_bytes_per_flop * loop.flops) {
        return fmt::format(
            "It moves {} bytes for {}, so with large arrays it waits for memory: {}. Wider instructions gain only "
            "where its data is in the cache.{}",
            loop.moving_bytes, count_of(loop.flops, "flop"), streaming_cure, ending);
    }
    if (loop.flops == 0 && loop.vector_bits == 0)
        return "It does no floating-point arithmetic, only moves data or computes with integers: look for a way to run it less often.";
    return in_core("is limited by its arithmetic: " + throughput_cure(loop));
}

}  // namespace

std::string loop_advice(const Loop& loop) {
    if (loop.undecoded > 0) {
        return count_of(loop.undecoded, "instruction") +
               " of it cannot be decoded, so its counts are incomplete and the cycle estimate does not apply.";
    }
    if (!loop.tuned_library.empty()) {
        return fmt::format(
            "It is a kernel of {}, which picks its code for the CPU at run time, so a rebuild gains nothing: {}.",
            loop.tuned_library,
            loop.bound() == Bound::memory ? "give it smaller or contiguous arrays, which stay in the cache"
                                          : "call it less often, or with sizes that suit it");
    }
    if (BuildFlags{loop.flags}.is_unoptimized()) return "It was built without optimization: add -O2.";
    return loop.measured && loop.measured->bound != Bound::unknown
               ? advice_by_measurement(loop, loop.measured->bound)
               : advice_by_reading(loop);
}

}  // namespace mpiprof
