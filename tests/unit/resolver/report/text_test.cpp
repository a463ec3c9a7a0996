#include <gtest/gtest.h>

#include "resolver/report/text_table.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

TEST(ShortenName, DropsTheLeastTellingPartsFirst) {
    const std::string name = "ns::solve<std::vector<std::pair<int, double> > >(int, char const*) const";
    EXPECT_EQ(shorten_name(name, 100), name);
    EXPECT_EQ(shorten_name(name, 50), "ns::solve<std::vector<std::pair<int, double> > >");
    EXPECT_EQ(shorten_name(name, 30), "ns::solve<std::vector<...> >");
    EXPECT_EQ(shorten_name(name, 15), "ns::solve<...>");
    EXPECT_EQ(text_width(shorten_name(name, 9)), 9U);
}

TEST(ShortenName, KnowsOperatorsFromTemplates) {
    EXPECT_EQ(shorten_name("Matrix<double, 3, 3>::operator<<(long, long)", 24), "Matrix<...>::operator<<");
    EXPECT_EQ(shorten_name("(anonymous namespace)::Grid::operator()(int, int)", 40),
              "(anonymous namespace)::Grid::operator()");
}

TEST(Elide, NeverSplitsACharacter) {
    EXPECT_EQ(elide("ääääääääöööööööö", 9), "ää...öööö");
}

TEST(Wrap, BreaksAtSpacesAndIndents) {
    EXPECT_EQ(wrap("one two three four", 12, "> ", 2), "> one two\n  three four\n");
}

TEST(TextTable, AlignsAndLeavesOutEmptyColumns) {
    const TextTable table{{{"n", TextColumn::Kind::number}, {"unused"}, {"name"}},
                          {{"1", "", "a\n"}, {"100", "", "b"}}};
    EXPECT_EQ(format_table(table, {}), "  n  name\n  1  a\\x0a\n100  b\n");
}

TEST(TextTable, FitsEveryWidth) {
    const TextTable table{{{"self", TextColumn::Kind::number},
                           {"mean", TextColumn::Kind::number, 1},
                           {"function", TextColumn::Kind::name},
                           {"module", TextColumn::Kind::text}},
                          {{"12.5%", "1.00 s", std::string(200, 'f'), std::string(90, 'm')}},
                          {std::string(300, 'n')}};
    for (std::size_t width = TextStyle::narrowest; width < 320; ++width) {
        const std::string text = format_table(table, {.width = width});
        for (const std::string_view line : split(text, '\n')) ASSERT_LE(line.size(), width) << text;
        EXPECT_NE(text.find("12.5%"), std::string::npos);
    }
}

}  // namespace
}  // namespace mpiprof
