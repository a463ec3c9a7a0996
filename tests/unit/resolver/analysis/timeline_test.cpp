#include <gtest/gtest.h>

#include <numeric>

#include "resolver/analysis/time/main_thread.hpp"
#include "resolver/analysis/timeline/window.hpp"
#include "tests/unit/resolver/analysis/profile_sketch.hpp"
#include "wrappers/rundir/measured_record.hpp"
#include "wrappers/rundir/resource_lines.hpp"

namespace mpiprof {
namespace {

constexpr std::int64_t milli = 1'000'000;
constexpr std::int64_t slice = std::int64_t{1} << 25;
constexpr std::int64_t mebibyte = 1 << 20;

/// Plays one rank after the other, and records each as its collectors would.
class CourseSketch {
public:
    struct Work {
        std::string stack;
        std::int64_t ns = 0;
    };

    /// A step ends with an MPI call. Work that ends in MPI_ is timed as MPI's.
    Rank& add_rank(int steps, const std::function<std::vector<Work>(int step)>& work_of,
                   std::int64_t start_ns = 1000 * slice) {
        Rank& rank = sketch_.add_rank();
        CostSlicer slicer{0, slice, 1024};
        std::map<std::string, std::map<std::int64_t, std::int64_t>> gains;
        WatchRecord watch{.threads = {0}, .is_mpi_timed = true};
        std::int64_t now_ns = 0;
        for (int step = 0; step < steps; ++step) {
            for (const auto& [stack, ns] : work_of(step)) {
                const StackId id = sketch_.spend("main;" + stack, ns);
                const bool is_mpi = stack.find("MPI_") != std::string::npos;
                (is_mpi ? watch.time.mpi : watch.time.on_core) += ns;
                for (const std::int64_t end_ns = now_ns + ns; now_ns < end_ns; now_ns += milli) {
                    slicer.add({now_ns, {0, 0, MetricId{0}}, id, milli, 1});
                    gains[is_mpi ? "time.mpi" : "time.compute"][now_ns / slice] += milli;
                }
            }
            ++gains[std::string{series_names::steps}][(now_ns - 1) / slice];
        }
        for (auto& [name, gain] : gains) {
            std::vector<SeriesPoint> points;
            for (std::int64_t place = 0, total = 0; place * slice < now_ns; ++place)
                points.push_back({(place + 1) * slice, total += gain[place]});
            rank.series.push_back({name, "ns", "ns", 0, points});
        }
        watch.cpu_ns = now_ns;
        add_tally(rank, watch_tallies, watch);
        rank.sliced_costs = {std::move(slicer).finish()};
        rank.started_ns = start_ns;
        rank.ended_ns = start_ns + now_ns;
        rank.wall_ns = now_ns;
        return rank;
    }

    /// Three seconds of work, and then one in MPI.
    Rank& add_two_phases(std::int64_t start_ns = 1000 * slice) {
        return add_rank(
            1,
            [](int) {
                return std::vector<Work>{{"assemble;copy", 1000 * milli},
                                         {"solve;solve;copy", 2000 * milli},
                                         {"MPI_Barrier@libmpi.so;poll@libmpi.so", 1000 * milli}};
            },
            start_ns);
    }

    std::shared_ptr<NamedMeasurements> job() { return sketch_.job(); }

private:
    ProfileSketch sketch_;
};

using Works = std::vector<CourseSketch::Work>;

Json json_of(const std::shared_ptr<NamedMeasurements>& job, const View& view = {}) {
    if (view.window) cut_to_window(*job, *view.window);
    Report report = analyse(job, view);
    return Json::parse(json_report(report, {}));
}

Json row_named(const Json& rows, const std::string& name, const char* key = "name") {
    for (const Json& row : rows) {
        if (row[key] == name) return row;
    }
    return {};
}

Json finding_of(CourseSketch& sketch, const std::string& kind) {
    return row_named(json_of(sketch.job())["findings"], kind, "kind");
}

TEST(CostSlicer, KeepsEverySumWhenItJoinsSlices) {
    CostSlicer slicer{0, 10, 4};
    for (std::uint32_t time = 0; time < 160; ++time)
        slicer.add({(time * 7) % 160, {1, time % 2, MetricId{0}}, StackId{time % 3}, 100 + time, 1});
    const SlicedCosts sliced = std::move(slicer).finish();
    EXPECT_EQ(sliced.slice_ns, 40);
    std::map<std::tuple<std::int64_t, std::uint32_t, std::uint32_t>, Cost> found;
    auto expected = found;
    sliced.for_each([&](const TimedCost& cost) {
        found[{cost.time_ns / 40, cost.origin.tid, cost.stack.index}] += cost.cost;
    });
    for (std::uint32_t time = 0; time < 160; ++time)
        expected[{(time * 7) % 160 / 40, time % 2, time % 3}] += 100 + time;
    EXPECT_EQ(found, expected);
}

TEST(TimeAxis, PlacesRanksByTheirStartsUnlessTheyNeverRanTogether) {
    for (const auto& [late_ns, run_ns] :
         {std::pair{16 * slice, 4000 * milli + 16 * slice}, {1000 * slice, 4000 * milli}}) {
        CourseSketch sketch;
        sketch.add_two_phases();
        sketch.add_two_phases(1000 * slice + late_ns);
        const TimeAxis axis = sketch.job()->axis.value();
        EXPECT_EQ(axis.run_ns(), run_ns);
        EXPECT_LE(axis.size(), TimeAxis::most_slices);
    }
}

TEST(TimeAxis, AWindowKeepsAtLeastOneSliceAndLiesInTheRun) {
    CourseSketch sketch;
    sketch.add_two_phases();
    const TimeAxis axis = sketch.job()->axis.value();
    EXPECT_EQ(axis.cut_to({10 * slice + 1, 10 * slice + 2}).edges_ns(),
              (std::vector{10 * slice, 11 * slice}));
    EXPECT_EQ(axis.cut_to({axis.run_ns() - 1}).size(), 1U);
    EXPECT_EQ(axis.cut_to({}).edges_ns(), axis.edges_ns());
    EXPECT_THROW(axis.cut_to({axis.run_ns()}), Error);
}

TEST(Window, HoldsOnlyItsOwnCostsAndTimes) {
    CourseSketch sketch;
    sketch.add_two_phases();
    const Json report = json_of(sketch.job(), {.window = TimeRange{2000 * milli}});
    EXPECT_EQ(report["window"]["start_ns"], 60 * slice);
    EXPECT_TRUE(row_named(report["functions"], "assemble").is_null());
    EXPECT_EQ(row_named(report["functions"], "solve")["total"], 986 * milli);
    EXPECT_EQ(report["ranks"][0]["time"]["compute"], 986 * milli);
    EXPECT_EQ(report["ranks"][0]["time"]["mpi"], 1000 * milli);
}

TEST(Window, IsRefusedWithoutTimes) {
    ProfileSketch sketch;
    sketch.add_rank();
    sketch.spend("main", 5);
    const auto job = sketch.job();
    EXPECT_THROW(cut_to_window(*job, {}), Error);
    EXPECT_THROW(analyse(job, {.by = Grouping::time}), Error);
    EXPECT_THROW(analyse(job, {.traces = true}), Error);
    EXPECT_FALSE(analyse(job, {}).timeline);
}

/// The cells of a column that are not 0, by what names their rows.
std::multimap<std::string, Cost> cells_of(const DataTable& table,
                                          const std::function<Cost(std::size_t)>& cost) {
    std::multimap<std::string, Cost> cells;
    for (std::size_t row = 0; row < table.size; ++row) {
        const std::string depth = table.key == "tree" ? table.column("depth").text(row) : "";
        if (cost(row) != 0) cells.emplace(std::to_string(table.function(row).index) + ' ' + depth, cost(row));
    }
    return cells;
}

TEST(Window, EqualsTheSumOfThePagesSlices) {
    constexpr std::uint32_t first = 20;
    constexpr std::uint32_t end = 100;
    for (const char* metric : {"cost", wall_time_metric}) {
        CourseSketch sketch;
        sketch.add_two_phases();
        sketch.add_two_phases(1003 * slice);
        const auto job = sketch.job();
        add_wall_time_metric(job->measured.profile, job->symbols, &job->axis.value());
        const View view{.metric = metric, .fold = true, .explore = true};
        const Report whole = analyse(job, view);
        const Timeline timeline = whole.timeline();
        Report page{.sections = whole.sliced_sections()};

        cut_to_window(*job, {timeline.edges_ns[first], timeline.edges_ns[end]});
        Report window = analyse(job, view);
        for (const auto& [table, key] : {std::pair{"tree", "self"},
                                         {"tree", "total"},
                                         {"functions", "self"},
                                         {"functions", "total"},
                                         {"lines", "self"}}) {
            const Column& sliced = page.table(table).column(key);
            const Column& cut = window.table(table).column(key);
            const auto sums = cells_of(page.table(table), [&](std::size_t row) {
                Cost sum = 0;
                for (const SliceCost& part : sliced.by_slice(row))
                    sum += part.slice >= first && part.slice < end ? part.cost : 0;
                return sum;
            });
            EXPECT_FALSE(sums.empty());
            EXPECT_TRUE(std::ranges::is_permutation(
                sums,
                cells_of(window.table(table), [&](std::size_t row) -> Cost { return cut.cell(row).value; })))
                << metric << ' ' << table << ' ' << key;
        }
        const DataTable& times = window.table("wall_times");
        for (const Lane::Part& part : timeline.lanes[1].parts) {
            EXPECT_EQ(times.column(part.key).cell(1).value,
                      std::accumulate(part.values.begin() + first, part.values.begin() + end, Cost{0}));
        }
    }
}

TEST(Timeline, GroupsManyRanksAndKeepsTheOutlierApart) {
    CourseSketch sketch;
    for (int rank = 0; rank < 100; ++rank) {
        sketch.add_rank(1, [&](int) {
            return Works{{rank == 42 ? "MPI_Recv@libmpi.so" : "work", 100 * milli}, {"work", 100 * milli}};
        });
    }
    const Timeline timeline = analyse(sketch.job(), {}).timeline();
    ASSERT_EQ(timeline.lanes.size(), Timeline::most_lanes);
    std::size_t ranks = 0;
    for (const Lane& lane : timeline.lanes) {
        ranks += lane.ranks.size();
        EXPECT_EQ(lane.is_outlier, lane.ranks == std::vector<RankNumber>{42});
    }
    EXPECT_EQ(ranks, 100U);
    EXPECT_TRUE(timeline.lanes.back().is_outlier);
}

TEST(Trace, JoinsACallThatFillsNeighbouringSlices) {
    CourseSketch sketch;
    sketch.add_two_phases();
    const Report report = analyse(sketch.job(), {.fold = true, .traces = true});
    std::map<std::string, std::vector<std::int64_t>> lengths;
    report.trace_ranks([&](RankId, const RankTrace& trace) {
        for (const CallSpan& span : trace.spans)
            lengths[report.symbols->functions[span.function].name].push_back(span.end_ns - span.start_ns);
    });
    EXPECT_EQ(lengths["main"], std::vector{4000 * milli});
    ASSERT_EQ(lengths["MPI_Barrier"].size(), 1U);
    EXPECT_NEAR(static_cast<double>(lengths["MPI_Barrier"][0]), 1e9, 2e6);
    EXPECT_FALSE(lengths.contains("poll"));
}

Works step_of(int search_ms, int force_ms = 40) {
    return {{"force", force_ms * milli}, {"search", search_ms * milli}};
}

TEST(Slowdown, NamesTheFunctionAndTheRank) {
    CourseSketch sketch;
    sketch.add_rank(41, [](int) { return step_of(0); });
    sketch.add_rank(41, [](int step) { return step_of(2 * step); });
    const Json finding = finding_of(sketch, "slowdown");
    ASSERT_FALSE(finding.is_null());
    EXPECT_EQ(finding["function"], "search");
    EXPECT_EQ(finding["ranks"], Json::array({1}));
    EXPECT_NEAR(finding["lost_ns"].get<double>(), 1.2e9, 0.1e9);
}

TEST(Slowdown, NamesNoFunctionWhereAllGrowAlike) {
    CourseSketch sketch;
    sketch.add_rank(41, [](int step) { return step_of(20 + step, 20 + step); });
    const Json finding = finding_of(sketch, "slowdown");
    ASSERT_FALSE(finding.is_null());
    EXPECT_TRUE(finding["function"].is_null());
}

TEST(Slowdown, IsNotFoundInHealthyCourses) {
    using Course = std::function<Works(int)>;
    const std::vector<std::vector<Course>> jobs{
        {[](int) { return step_of(40); }},
        {[](int step) { return step_of(step < 15 ? 0 : 80); }},
        {[](int step) { return step_of(80 - 2 * step); }},
        {[](int step) { return step_of(step % 10 == 0 ? 300 : 0); }},
        {[](int step) {
            return Works{{"force", 40 * milli}, {"MPI_Recv@libmpi.so", step * 2 * milli}};
        }},
        {[](int step) { return step_of(2 * step); }, [](int step) { return step_of(80 - 2 * step); }},
        {[](int step) { return step_of(step); }, [](int) { return step_of(60); }}};
    for (const std::vector<Course>& job : jobs) {
        CourseSketch sketch;
        for (const Course& course : job) sketch.add_rank(41, course);
        EXPECT_TRUE(finding_of(sketch, "slowdown").is_null()) << &job - jobs.data();
    }
}

Json memory_finding_of(const std::function<std::int64_t(std::int64_t)>& mebibytes) {
    CourseSketch sketch;
    sketch.add_two_phases();
    std::vector<SeriesPoint> points;
    for (std::int64_t place = 0; place < 60; ++place)
        points.push_back({(place + 1) * 2 * slice, mebibytes(place) * mebibyte});
    sketch.add_two_phases().series.push_back({std::string{memory_series}, "bytes", "ns", 0, points});
    return finding_of(sketch, "memory");
}

TEST(MemoryGrowth, NamesTheRank) {
    EXPECT_EQ(memory_finding_of([](std::int64_t place) { return 100 + 2 * place; })["ranks"],
              Json::array({1}));
    EXPECT_FALSE(memory_finding_of([](std::int64_t place) {
                     return std::max<std::int64_t>(100, 4 * place - 20);
                 }).is_null());
}

TEST(MemoryGrowth, IsNotFoundInHealthyCourses) {
    EXPECT_TRUE(memory_finding_of([](std::int64_t place) {
                    return std::min<std::int64_t>(20 * place, 600);
                }).is_null());
    EXPECT_TRUE(memory_finding_of([](std::int64_t place) { return place < 40 ? 100 : 900; }).is_null());
    EXPECT_TRUE(memory_finding_of([](std::int64_t place) { return 100 + place % 7 * 50; }).is_null());
    EXPECT_TRUE(memory_finding_of([](std::int64_t place) { return 4000 + place; }).is_null());
}

std::string callers_in(const Json& report) {
    std::string text;
    for (const Json& row : report["callers"])
        text += row["depth"].dump() + ' ' + row["name"].get<std::string>() + ' ' + row["total"].dump() + ", ";
    return text;
}

TEST(Callers, CountRecursionOnceAndLeadOutOfMpi) {
    ProfileSketch sketch;
    sketch.add_rank();
    sketch.spend("main;pack;copy;copy;load", 5);
    sketch.spend("main;MPI_Send@libmpi.so;progress@libmpi.so;copy", 3);
    sketch.spend(";copy", 1);
    sketch.spend("main;other", 50);
    EXPECT_EQ(callers_in(sketch.report({.fold = true, .callers = "copy"})),
              "0 copy 9, 1 pack 5, 2 main 5, 1 MPI_Send 3, 2 main 3, 1 [cut stacks] 1, ");
}

/// main and MPI both call lookup, which spends most of its time in compare.
void sketch_shared_calls(ProfileSketch& sketch) {
    sketch.add_rank();
    sketch.spend("main", 100);
    sketch.spend("lookup", 200);
    sketch.spend("compare", 800);
    sketch.call("main", "lookup", 100);
    sketch.call("main", "MPI_Init@libmpi.so", 900);
    sketch.call("MPI_Init@libmpi.so", "lookup", 900);
    sketch.call("lookup", "compare", 800);
}

TEST(Callers, OfCallArcsAreTheDirectOnes) {
    ProfileSketch sketch{CostShape::arcs};
    sketch_shared_calls(sketch);
    EXPECT_EQ(callers_in(sketch.report({.fold = true, .callers = "lookup"})),
              "0 lookup 1000, 1 MPI_Init 900, 1 main 100, ");
}

TEST(FoldedArcs, CallsAndTotalsAgree) {
    ProfileSketch sketch{CostShape::arcs};
    sketch_shared_calls(sketch);
    const Json report = sketch.report({.by = Grouping::line, .tree = true, .fold = true});
    for (const char* table : {"functions", "tree"}) {
        EXPECT_EQ(row_named(report[table], "lookup")["total"], 100) << table;
        EXPECT_EQ(row_named(report[table], "lookup")["self"], 20) << table;
        EXPECT_EQ(row_named(report[table], "compare")["total"], 80) << table;
    }
    EXPECT_EQ(row_named(report["lines"], "main", "function")["calls"], 1000);
    EXPECT_EQ(row_named(report["lines"], "lookup", "function")["calls"], 80);
}

TEST(Lines, ShowWhatTheirCallsCostWithRecursionOnce) {
    ProfileSketch sketch;
    sketch.add_rank();
    sketch.spend("walk;walk;walk", 7);
    sketch.spend("walk;visit", 2);
    sketch.spend("walk", 1);
    EXPECT_EQ(row_named(sketch.report({.by = Grouping::line})["lines"], "walk", "function")["calls"], 9);
}

}  // namespace
}  // namespace mpiprof
