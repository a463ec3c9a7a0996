// The compiler's flags that decide how fast a function is, from its debug information.
#pragma once

#include <string>
#include <string_view>

namespace mpiprof {

/// Of DW_AT_producer, only what BuildFlags asks for: "-O2 -march=x86-64". Empty where the compiler has not
/// recorded its flags, as Clang does not without -grecord-command-line.
std::string flags_for_speed(std::string_view producer);

/// Where the flags are not known, nothing is known to be used or missing.
class BuildFlags {
public:
    /// `flags` come from flags_for_speed, and must outlive this.
    explicit BuildFlags(std::string_view flags) : flags_{flags} {}

    bool are_known() const { return !flags_.empty(); }
    bool has(std::string_view flag) const;

    /// What follows the last -O: "0", "2", "fast".
    std::string_view level() const { return last_value("-O"); }

    bool is_unoptimized() const { return level() == "0"; }
    bool lacks_full_optimization() const { return are_known() && level() != "3" && level() != "fast"; }
    bool may_reorder_sums() const;

    /// The -march of an x86-64 processor from before AVX, unless a further flag allows AVX; else empty.
    std::string_view old_processor() const;

private:
    std::string_view last_value(std::string_view prefix) const;

    std::string_view flags_;
};

}  // namespace mpiprof
