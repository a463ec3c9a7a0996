// Which function of one profile is which of another. A rebuild moves addresses, so mostly the name decides.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "resolver/model/symbols.hpp"

namespace mpiprof {

/// Equal for the functions that are one, within a profile and in both.
struct FunctionKey {
    std::string name;
    std::string library;  ///< only where several have a function of that name
    std::string source;   ///< the end of its file's path; only where a library has several of that name

    auto operator<=>(const FunctionKey&) const = default;
};

struct ListedFunctions {
    const Profile& profile;
    const Symbols& symbols;
    std::vector<FunctionId> functions;
};

/// "libfftw3" for /usr/lib/libfftw3.so.3.6.10: what stays the same across versions.
std::string library_stem(const Module& module);

/// A key for each listed function, in their order.
std::array<std::vector<FunctionKey>, 2> pair_functions(const std::array<ListedFunctions, 2>& profiles);

}  // namespace mpiprof
