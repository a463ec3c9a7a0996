#include <gtest/gtest.h>

#include "resolver/report/formats/page_slices.hpp"
#include "resolver/report/report.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Whether the text has these parts, in this order.
testing::AssertionResult has(const std::string& text, std::initializer_list<std::string> parts) {
    std::size_t place = 0;
    for (const std::string& part : parts) {
        place = text.find(part, place);
        if (place == std::string::npos) return testing::AssertionFailure() << part << " is not in\n" << text;
    }
    return testing::AssertionSuccess();
}

struct File {
    std::string path;
    Cost cost = 0;
    std::optional<std::int64_t> wall_ns;
};

TableOf<File> file_table(std::vector<File> files = {
                             {"/data/in.h5", 75, 2'000'000'000}, {"=out, \"x\"", 20}, {"/log", 5}}) {
    TableOf<File> table{"files", std::move(files)};
    table.add({"cost", "share", Unit::share, "", 100}, &File::cost);
    table.add({"wall_ns", "time", Unit::nanoseconds, "in read and write"}, &File::wall_ns);
    table.add({"path", "file", Unit::path}, &File::path);
    table.add({"parts", "", Unit::nested}, [](const File&) { return std::vector{1, 2}; });
    table.add({"", "size"}, [](const File& file) { return file.cost > 50 ? "large" : ""; });
    table.is_main = true;
    return table;
}

Report report_of(std::vector<Section> sections) {
    return {.sections = std::move(sections), .profile = std::make_shared<Profile>()};
}

std::string write(decltype(ReportFormat::write) format, std::vector<Section> sections,
                  const OutputOptions& options = {}) {
    Report report = report_of(std::move(sections));
    return format(report, options);
}

TEST(Formats, OneTableShowsInAllFour) {
    const Section section{.key = "io", .title = "Files", .blocks = {file_table()}};
    EXPECT_EQ(write(text_report, {section}),
              "share    time  file       size\n"
              "75.0%  2.00 s  in.h5      large\n"
              "20.0%          =out, \"x\"\n"
              " 5.0%          log\n");
    EXPECT_EQ(write(csv_report, {section}),
              "cost,wall_ns,path\n75,2000000000,/data/in.h5\n20,,\"'=out, \"\"x\"\"\"\n5,,/log\n");
    EXPECT_EQ(Json::parse(write(json_report, {section}))["files"][2].dump(),
              R"({"path":"/log","parts":[1,2],"cost":5,"wall_ns":null})");
    EXPECT_TRUE(has(write(html_report, {section}), {"in read and write", "[75,2000000000,", "\"in.h5\""}));
}

TEST(Formats, TextSaysWhatItLeavesOutAndComputesNoMore) {
    TableOf<File> table = file_table();
    table.usual_rows = 1;
    table.noun = "file";
    int computed = 0;
    table.add({"", "slow"}, [&](const File&) { return ++computed; });
    EXPECT_TRUE(
        has(write(text_report, {{.blocks = {table}}}), {"25.0%  in 2 more files; --top=N shows them\n"}));
    EXPECT_EQ(computed, 1);
    EXPECT_FALSE(has(write(text_report, {{.blocks = {table}}}, {.top = 0}), {"more"}));
}

TEST(Formats, TopCutsJsonOnlyWhereATableFollowsIt) {
    TableOf<File> table = file_table();
    EXPECT_EQ(Json::parse(write(json_report, {{.blocks = {table}}}, {.top = 1}))["files"].size(), 3U);
    table.follows_top = true;
    EXPECT_EQ(Json::parse(write(json_report, {{.blocks = {table}}}, {.top = 1}))["files"].size(), 1U);
}

TEST(Formats, CsvKeepsItsReleasedColumns) {
    TableOf<File> table = file_table({{"a", 1}});
    table.csv_columns = "name=path,cost";
    EXPECT_EQ(write(csv_report, {{.blocks = {table}}}), "name,cost\na,1\n");
}

TEST(Formats, FindingsComeFailuresFirstAndThenByLostTime) {
    const std::vector<Section> sections{
        {.findings = {{.kind = "library", .problem = {"fourth"}},
                      {.kind = "io", .problem = {"third"}, .lost_ns = 5}}},
        {.findings = {{.kind = "imbalance", .problem = {"second", "", "cure it"}, .lost_ns = 9, .ranks = {2}},
                      {.kind = "crash", .problem = {"first", "why"}, .is_failure = true}}}};
    const Json findings = Json::parse(write(json_report, sections))["findings"];
    EXPECT_EQ(findings[0]["text"], "first: why");
    EXPECT_EQ(
        findings[1].dump(),
        R"({"kind":"imbalance","text":"second","remedy":"cure it","lost_ns":9,"ranks":[2],"function":null,"window_ns":null,"evidence":[]})");
    EXPECT_EQ(write(text_report, sections), "first: why\n\n1. second\n   cure it\n2. third\n3. fourth\n");
    EXPECT_TRUE(has(write(html_report, sections), {"\"first\"", "\"second\"", "\"third\"", "\"fourth\""}));
}

TEST(Formats, AWarningThatIsAFindingIsPrintedOnce) {
    const Problem wrong{"wrong library"};
    const Section section{.findings = {{.kind = "library", .problem = wrong}},
                          .warnings = {{"other"}, wrong}};
    EXPECT_EQ(write(text_report, {section}), "warning: wrong library\n\nwarning: other\n");
    EXPECT_EQ(Json::parse(write(json_report, {section}))["warnings"].size(), 2U);
}

TEST(Formats, FurtherSectionsAreMadeOnlyWhenAskedForAndLoseNothing) {
    int made = 0;
    Report report = report_of({});
    report.further_sections = [&] {
        ++made;
        return std::vector<Section>{
            {.blocks = {file_table(), Note{"a note", "a command"}}, .warnings = {{"late"}}}};
    };
    EXPECT_EQ(text_report(report, {}), "");
    EXPECT_EQ(made, 0);
    EXPECT_TRUE(has(csv_report(report, {.table = "files"}), {"/log"}));
    const Json document = Json::parse(json_report(report, {}));
    EXPECT_EQ(made, 1);
    EXPECT_EQ(document["notes"].dump(), R"(["a note\na command"])");
    EXPECT_EQ(document["warnings"].dump(), R"(["late","a note\na command"])");  // CSV could not hold the note
    EXPECT_THROW(csv_report(report, {.table = "none"}), Error);
}

TEST(Formats, ATreeLosesItsCheapBranchesWhole) {
    struct Node {
        std::string name;
        int depth;
        Cost total;
    };
    TableOf<Node> tree{"tree",
                       {{"main", 0, 1000}, {"cheap", 1, 4}, {"under_cheap", 2, 900}, {"solve", 1, 996}}};
    tree.add({"total", "total", Unit::share, "", 1000}, &Node::total);
    tree.add({"name", "function", Unit::function}, &Node::name);
    tree.add({"depth"}, &Node::depth);
    tree.widget = Widget::call_graph;
    EXPECT_EQ(write(text_report, {{.blocks = {tree}}}), " total  function\n100.0%  main\n 99.6%   solve\n");
    EXPECT_TRUE(has(write(text_report, {{.blocks = {tree}}}, {.top = 0}), {"  under_cheap"}));
    EXPECT_FALSE(has(write(text_report, {{.blocks = {tree}}}, {.top = 1}), {"solve"}));
}

TEST(Formats, AWideTableContinuesAndLosesNoColumn) {
    TableOf<int> table{"wide", {1}};
    table.widget = Widget::wide_table;
    for (int i = 0; i < 30; ++i) table.add({"", "column" + std::to_string(i), Unit::count}, std::identity{});
    const std::string text = write(text_report, {{.blocks = {table}}}, {.style = {.width = 50}});
    for (const std::string_view line : split(text, '\n')) EXPECT_LE(line.size(), 50U);
    for (int i = 0; i < 30; ++i) EXPECT_TRUE(has(text, {"column" + std::to_string(i)}));
}

TEST(Formats, ThePageSaysWhatItPrunesAndLetsNoMarkupThrough) {
    std::vector<File> files(1500, {"<!--", 1});
    files.back() = {"large", 50};
    TableOf<File> table = file_table(files);
    table.noun = "file";
    const std::string page = write(html_report, {{.blocks = {table}}});
    EXPECT_TRUE(has(page, {"keeps 1,001 of 1,500 files"}));
    EXPECT_FALSE(has(page, {"<!--"}));
}

TEST(Formats, ThePageKeepsTheSlicesOfTheMostExpensiveRows) {
    TableOf<File> table = file_table({{"small", 20}, {"large", 90}, {"middle", 50}});
    table.columns.front().by_slice = table.of_row([](const File& file) {
        return std::vector<SliceCost>{{0, 10}, {4, file.cost - 10}};
    });
    const PageSlices kept = page_slices(table, {0, 1, 2}, 4);
    EXPECT_EQ(kept.rows, (std::vector<std::size_t>{1, 2}));
    EXPECT_EQ(kept.columns.at("cost").dump(), R"({"step":10,"rows":[[1,-3,8],[1,-3,4]]})");
    EXPECT_EQ(page_slices(file_table(), {0, 1, 2}, 1).rows.size(), 3U);
}

}  // namespace
}  // namespace mpiprof
