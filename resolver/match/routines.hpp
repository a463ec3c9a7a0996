// Reduces each function to what stays the same from one build to the next.
#pragma once

#include <vector>

#include "resolver/match/image.hpp"

namespace mpiprof::matching {

/// Fewer instructions than this are equal by chance too often.
inline constexpr std::size_t telling_length = 8;

struct Routine {
    Address address = 0;
    std::uint64_t size = 0;
    std::string_view name;  ///< these two only in a reference
    bool is_global = false;

    /// A hash of the instructions, the branches between them and the constants that they load.
    /// It leaves out padding, and where anything else lies.
    std::uint64_t shape = 0;

    std::uint64_t layout = 0;  ///< a hash of each instruction's distance from the entry
    std::size_t length = 0;    ///< in instructions

    /// The functions and data that it refers to, in the order of its instructions.
    std::vector<Target> references;
};

/// One of the two builds that are compared.
struct Build {
    Image image;
    std::vector<Routine> routines;  ///< by address

    const Routine* routine_around(Address address) const;
};

/// Takes the functions from the call-frame information.
Build study_stripped(Image image);

/// Takes the functions from the symbols.
Build study_reference(Image image);

}  // namespace mpiprof::matching
