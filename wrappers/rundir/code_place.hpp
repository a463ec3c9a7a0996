// A frame of a sampled stack, as one number.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpiprof {

/// An address inside an instruction, in a form that means the same in each process of the rank and after its
/// end: the number of a module, counted from 1, above an offset in its file. Any collector may write one into
/// its own lines, and CodePlaces in resolver/import/run/call_paths_lines.hpp turns it into a location.
using CodePlace = std::int64_t;
inline constexpr unsigned offset_bits = 48;

constexpr CodePlace code_place(std::size_t module, std::uint64_t offset) {
    return static_cast<CodePlace>(module << offset_bits | offset % (std::uint64_t{1} << offset_bits));
}
constexpr std::size_t module_of(CodePlace place) {
    return static_cast<std::size_t>(place) >> offset_bits;
}
constexpr std::uint64_t offset_of(CodePlace place) {
    return static_cast<std::uint64_t>(place) % (std::uint64_t{1} << offset_bits);
}

/// Frames that are no code.
namespace marks {
inline constexpr CodePlace unknown_code = 0;
inline constexpr CodePlace lost_callers = 1;    ///< the outermost frame of a stack that is not whole
inline constexpr CodePlace calls_left_out = 2;  ///< of a very deep stack, or of a rare one for want of space
inline constexpr CodePlace rare_code = 3;       ///< functions that were too rare to be kept apart
inline constexpr CodePlace loading = 4;         ///< exec and the loader, before the first timer ran
}  // namespace marks

}  // namespace mpiprof
