#include <gtest/gtest.h>

#include <set>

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
    EXPECT_EQ(shorten_name("LAMMPS_NS::CommBrick::reverse_comm()", 28), "...CommBrick::reverse_comm");
    EXPECT_EQ(shorten_name("LAMMPS_NS::CommBrick::reverse_comm()", 22), "...Brick::reverse_comm");
}

TEST(ShortenName, KnowsOperatorsFromTemplates) {
    EXPECT_EQ(shorten_name("Matrix<double, 3, 3>::operator<<(long, long)", 24), "Matrix<...>::operator<<");
    EXPECT_EQ(shorten_name("(anonymous namespace)::Grid::operator()(int, int)", 40),
              "(anonymous namespace)::Grid::operator()");
}

TEST(ShortenName, KeepsTheRegionAndTheMark) {
    EXPECT_EQ(shorten_name("solve(std::vector<double> const&, int) [OpenMP region 1] [unverified]", 40),
              "solve [OpenMP region 1] [unverified]");
}

TEST(ShortenNames, KeepWhatTellsThemApart) {
    const auto loop = [](const std::string& pair, const std::string& order) {
        return "Kokkos::Impl::ParallelFor<LAMMPS_NS::PairComputeFunctor<LAMMPS_NS::" + pair +
               "<Kokkos::OpenMP>, " + order +
               ", true>, Kokkos::RangePolicy<Kokkos::OpenMP> >::execute() const";
    };
    const std::vector<std::string> names{loop("LJCut", "1"), loop("LJCut", "2"), loop("EAM", "1"),
                                         loop("EAM", "2"),   loop("EAM", "2"),   "main"};
    const std::vector<std::string> shortened = shorten_names(names, 60);
    EXPECT_EQ(shortened[0], "Kokkos::Impl::ParallelFor<...LJCut<...1,...>::execute()...");
    EXPECT_EQ(shortened[3], "Kokkos::Impl::ParallelFor<...EAM<...2,...>::execute()...");
    EXPECT_EQ(shortened[5], "main");
    for (std::size_t width = 24; width < 200; ++width) {
        const std::vector<std::string> all = shorten_names(names, width);
        EXPECT_EQ(std::set(all.begin(), all.end()).size(), 5U) << width;
        for (const std::string& name : all) EXPECT_LE(name.size(), width);
    }
}

TEST(TextTable, TellsOverloadsAndLongNamesApart) {
    const TextTable table{{{"function", TextColumn::Kind::name}},
                          {{"solve(std::vector<double> const&, Grid const&, float)"},
                           {"solve(std::vector<double> const&, Grid const&, double)"},
                           {"module_advection::flux_in_x_with_fifth_order_upwind_scheme"},
                           {"module_advection::flux_in_y_with_fifth_order_upwind_scheme"}}};
    EXPECT_EQ(format_table(table, {.width = 40}),
              "function\n"
              "solve(std::vector<double> const...float)\n"
              "solve(std::vector<double> ...double)\n"
              "..._in_x_with_fifth_order_upwind_scheme\n"
              "..._in_y_with_fifth_order_upwind_scheme\n");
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
