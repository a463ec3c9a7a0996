#include "launcher/cli/options.hpp"

#include <gtest/gtest.h>

#include "wrappers/message/problem.hpp"

namespace mpiprof {
namespace {

using Words = std::vector<std::string>;

std::vector<OptionGroup> sample_groups() {
    return {
        {"",
         {{"tool", "NAME"}, {"tool-arg", "ARG", "", 0, true}, {"output", "DIR", "", 'o'}, {"quiet", ""}}}};
}

std::string remedy_for(const Words& words) {
    try {
        const Options options{sample_groups(), words};
    } catch (const Error& error) {
        return error.status() == exit_status::usage ? error.problem().remedy : "another status";
    }
    return "accepted";
}

TEST(Options, TakesBothFormsOfAValue) {
    const Options options{sample_groups(), Words{"--tool", "perf", "in", "-o", "a b", "--tool-arg=-x=1",
                                                 "--tool-arg", "--y", "--", "--quiet"}};
    EXPECT_EQ(options.value("tool"), "perf");
    EXPECT_EQ(options.value("output"), "a b");
    EXPECT_EQ(options.values("tool-arg"), (Words{"-x=1", "--y"}));
    EXPECT_EQ(options.operands(), (Words{"in", "--quiet"}));
    EXPECT_FALSE(options.has("quiet"));
}

TEST(Options, NeverGuessesButSuggests) {
    EXPECT_EQ(remedy_for({"--out=x"}), "did you mean --output?");
    EXPECT_EQ(remedy_for({"--tol=perf"}), "did you mean --tool?");
    EXPECT_EQ(remedy_for({"--tool=a", "--tool=b"}), "give it once");
    EXPECT_EQ(remedy_for({"--tool"}), "--help shows how to write each option");
    EXPECT_EQ(remedy_for({"--quiet=yes"}), "--help shows how to write each option");
}

TEST(Options, EndAtTheFirstWordThatIsNotTheirs) {
    EXPECT_EQ(count_leading_options(sample_groups(),
                                    Words{"--quiet", "-o", "-np", "--tool=x", "-np", "4", "--quiet"}),
              4U);
    EXPECT_EQ(count_leading_options(sample_groups(), Words{"-oversubscribe"}), 0U);
    EXPECT_EQ(count_leading_options(sample_groups(), Words{"--tool"}), 1U);
}

}  // namespace
}  // namespace mpiprof
