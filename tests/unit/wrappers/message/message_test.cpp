#include <gtest/gtest.h>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

TEST(Problem, AlignsItsLinesAndDisarmsEscapes) {
    EXPECT_EQ(format_problem({"no \33[2Jfile", "", "one\ntwo"}),
              "mpiprof: no \\x1b[2Jfile\n         one\n         two\n");
}

TEST(Printable, KeepsUtf8AndEscapesTheRest) {
    EXPECT_EQ(printable("größe € 𝛑"), "größe € 𝛑");
    EXPECT_EQ(printable("a\n\x7f\xff"), "a\\x0a\\x7f\\xff");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");           // a C1 control
    EXPECT_EQ(printable("\xe2\x82"), "\\xe2\\x82");           // cut short
    EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // a surrogate
    EXPECT_EQ(printable("\xe0\x80\xaf"), "\\xe0\\x80\\xaf");  // overlong
}

TEST(ShellQuote, QuotesOnlyWhatNeedsIt) {
    EXPECT_EQ(shell_line(std::vector<std::string>{"./a.out", "--n=1", "", "a b", "it's", "$(x);", "~"}),
              R"(./a.out --n=1 '' 'a b' 'it'\''s' '$(x);' '~')");
    EXPECT_EQ(shell_quote("a\n'\\"), R"($'a\x0a\'\\')");
}

TEST(Numbers, SizesAreReadWithUnitsOrNotAtAll) {
    EXPECT_EQ(parse_size("4096"), 4096U);
    EXPECT_EQ(parse_size("64k"), 65536U);
    EXPECT_EQ(parse_size("2GiB"), 2ULL << 30);
    for (const char* wrong : {"", "G", "-1", "1.5G", "1X", "1iB", "99999999999T"})
        EXPECT_FALSE(parse_size(wrong)) << wrong;
}

TEST(Numbers, RoundToThreeDigits) {
    EXPECT_EQ(format_duration(2'034'000'000), "2.03 s");
    EXPECT_EQ(format_duration(999'600'000), "1.00 s");
    EXPECT_EQ(format_duration(7'200'000'000'000), "7200 s");
    EXPECT_EQ(format_rounded(12'345), "12.3k");
    EXPECT_EQ(format_size(1536), "1.50 KiB");
    EXPECT_EQ(format_count(-1'234'567), "-1,234,567");
    EXPECT_EQ(format_count(999), "999");
}

TEST(Ranks, SelectionHoldsWhatItNames) {
    const RankSelection selection = RankSelection::parse("0,4-7");
    EXPECT_TRUE(selection.contains(0) && selection.contains(4) && selection.contains(7));
    EXPECT_FALSE(selection.contains(3) || selection.contains(8));
    EXPECT_EQ(selection.text(), "0,4-7");
    EXPECT_TRUE(RankSelection{}.contains(12345));
    for (const char* wrong : {"", "1,", "3-1", "-1", "1-2-3", "x"})
        EXPECT_THROW(RankSelection::parse(wrong), Error) << wrong;
}

TEST(Ranks, AreWrittenAsRanges) {
    EXPECT_EQ(format_ranks({7, 0, 5, 4, 6, 4}), "0,4-7");
    EXPECT_EQ(name_ranks({2, 2}), "rank 2");
    EXPECT_EQ(name_ranks({2, 3}, {"node2", "node2"}), "ranks 2-3 (node2)");
    std::vector<RankNumber> even;
    for (RankNumber rank = 0; rank < 4096; rank += 2) even.push_back(rank);
    EXPECT_TRUE(name_ranks(even).ends_with(",... [2048 in all]"));
    EXPECT_LT(name_ranks(even).size(), 80U);
}

TEST(Hosts, KeepTheirZerosAndDomains) {
    EXPECT_EQ(format_hosts({"n10", "n09", "n08", "login", "n12"}), "login,n[08-10,12]");
    EXPECT_EQ(format_hosts({"c9.site", "c10.site", "c10.site", ""}), "c[9-10].site");
}

}  // namespace
}  // namespace mpiprof
