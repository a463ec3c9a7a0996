#include "resolver/symbols/build_flags.hpp"

#include <gtest/gtest.h>

namespace mpiprof {
namespace {

TEST(BuildFlags, NoLevelMeansNoOptimizationOnlyWhereFlagsAreRecorded) {
    EXPECT_EQ(flags_for_speed("GNU C17 12.2.0 -mtune=generic -march=x86-64 -g"), "-march=x86-64 -O0");
    EXPECT_EQ(flags_for_speed("clang version 17.0.1 /usr/bin/clang -g -grecord-command-line a.c"), "-O0");
    EXPECT_EQ(flags_for_speed("Debian clang version 14.0.6"), "");
    EXPECT_EQ(flags_for_speed("GNU GIMPLE 12.2.0 -march=x86-64 -g"), "");
    EXPECT_EQ(flags_for_speed("Intel(R) Fortran 24.0 -g -c"), "");
    EXPECT_EQ(flags_for_speed("GNU AS 2.40"), "");
}

TEST(BuildFlags, TheLastOneCounts) {
    EXPECT_FALSE(BuildFlags{"-O0 -O3"}.is_unoptimized());
    EXPECT_TRUE(BuildFlags{"-O3 -O2"}.lacks_full_optimization());
    EXPECT_FALSE(BuildFlags{""}.lacks_full_optimization());
    EXPECT_EQ(BuildFlags{"-march=znver3 -march=nocona -O2"}.old_processor(), "nocona");
    EXPECT_EQ(BuildFlags{"-mavx2 -march=x86-64 -O2"}.old_processor(), "");
    EXPECT_EQ(BuildFlags{"-march=x86-64-v3 -O2"}.old_processor(), "");
}

}  // namespace
}  // namespace mpiprof
