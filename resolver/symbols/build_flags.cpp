#include "resolver/symbols/build_flags.hpp"

#include <algorithm>

#include "wrappers/message/words.hpp"

namespace mpiprof {

std::string flags_for_speed(std::string_view producer) {
    const std::size_t first_flag = producer.find(" -");
    if (first_flag == std::string_view::npos) return "";
    std::vector<std::string> flags;
    for (const std::string_view word : split(producer.substr(first_flag + 1), ' ')) {
        if (starts_with_any(word, {"-O", "-march=", "-fopenmp"}) ||
            is_one_of(word, {"-mavx", "-mavx2", "-mavx512f", "-mfma", "-ffast-math", "-fassociative-math",
                             "-funsafe-math-optimizations", "-ftree-vectorize", "-fno-tree-vectorize"}))
            flags.emplace_back(word == "-O" ? "-O1" : word);
    }
    if (std::ranges::none_of(flags, [](const std::string& flag) { return flag.starts_with("-O"); })) {
        // Other compilers optimize by default, and GCC's link-time step keeps the level of each unit.
        if (!starts_with_any(producer, {"GNU C", "GNU Fortran"}) &&
            producer.find("clang version") == std::string_view::npos)
            return "";
        flags.emplace_back("-O0");
    }
    return join(flags, " ");
}

bool BuildFlags::has(std::string_view flag) const {
    return std::ranges::count(split(flags_, ' '), flag) > 0;
}

std::string_view BuildFlags::last_value(std::string_view prefix) const {
    std::string_view found;
    for (const std::string_view flag : split(flags_, ' ')) {
        if (flag.starts_with(prefix)) found = flag.substr(prefix.size());
    }
    return found;
}

bool BuildFlags::may_reorder_sums() const {
    return level() == "fast" || has("-ffast-math") || has("-fassociative-math") ||
           has("-funsafe-math-optimizations");
}

std::string_view BuildFlags::old_processor() const {
    const std::string_view processor = last_value("-march=");
    const bool is_old = is_one_of(processor, {"x86-64", "x86-64-v2", "nocona", "core2", "nehalem", "corei7",
                                              "westmere", "k8", "opteron", "amdfam10", "barcelona"});
    return is_old && !has("-mavx") && !has("-mavx2") && !has("-mavx512f") && !has("-mfma") ? processor : "";
}

}  // namespace mpiprof
