#include "wrappers/collector/call_tree.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace mpiprof {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t tree_period_ns = 5'000'000;
constexpr ThreadId first_thread{7, 7};

/// Functions are 4 KiB long, so a place tells its function.
constexpr CodePlace place_in(std::size_t function, std::uint64_t offset = 0) {
    return code_place(1 + function % 20, (function + 1) * 4096 + offset);
}
constexpr CodePlace entry_of(CodePlace place) {
    return module_of(place) != 0 ? place / 4096 * 4096 : place;
}

struct SavedTree {
    PathProfile profile;
    PathSlices slices;
    std::size_t bytes = 0;

    explicit SavedTree(CallTree& tree) {
        Record record;
        tree.save(record, tree_period_ns);
        const std::string text = format_record(record);
        bytes = text.size();
        record = parse_record(text);
        profile = parse_call_paths(record).value();
        slices = parse_path_slices(record, profile).value();
    }

    std::vector<CodePlace> stack_of(const PathCost& cost) const {
        std::vector<CodePlace> stack{cost.place};
        for (std::uint32_t call = cost.caller; call != 0; call = profile.calls[call].caller)
            stack.push_back(profile.calls[call].place);
        return stack;
    }
};

using NsByPlace = std::map<CodePlace, std::int64_t>;

NsByPlace self_by_function(const PathCosts& costs) {
    NsByPlace sums;
    for (const PathCost& cost : costs) sums[entry_of(cost.place)] += cost.ns;
    return sums;
}

std::int64_t sum_of(const PathCosts& costs) {
    std::int64_t ns = 0;
    for (const PathCost& cost : costs) ns += cost.ns;
    return ns;
}

std::int64_t sum_of(const PathSlices& slices) {
    std::int64_t ns = 0;
    for (const PathCosts& slice : slices.costs) ns += sum_of(slice);
    return ns;
}

/// No function has more than its true time, and what they lack is under the mark. Returns that time.
std::int64_t check_functions(const PathCosts& costs, NsByPlace truth) {
    NsByPlace kept = self_by_function(costs);
    const std::int64_t rare_ns = kept[marks::rare_code];
    kept.erase(marks::rare_code);
    std::int64_t lacking_ns = 0;
    for (const auto& [function, ns] : kept) EXPECT_LE(ns, truth[function]);
    for (const auto& [function, ns] : truth) lacking_ns += ns - kept[function];
    EXPECT_EQ(lacking_ns, rare_ns);
    return rare_ns;
}

TEST(CallTree, AShortRunIsKeptExactly) {
    const Moment start = std::chrono::steady_clock::now();
    CallTree tree{start};
    const std::vector<CodePlace> stack{place_in(3, 17), place_in(2, 5), marks::lost_callers};
    tree.add({{7, 8}, ThreadState::running, start, 1, {place_in(4)}}, "worker");
    tree.add({first_thread, ThreadState::running, start, tree_period_ns, stack});
    tree.add({first_thread, ThreadState::running, start + 1s, 3 * tree_period_ns, stack});
    tree.add({first_thread, ThreadState::lock, start + 1s, 123, {}});

    const SavedTree saved{tree};
    ASSERT_EQ(saved.profile.costs.size(), 3U);
    EXPECT_EQ(saved.profile.threads[saved.profile.costs[0].thread].name, "worker");
    const PathCost& running = saved.profile.costs[1];
    EXPECT_EQ(running.thread, saved.profile.main_thread);
    EXPECT_EQ(saved.stack_of(running), stack);
    EXPECT_EQ(std::pair(running.ns, running.samples), std::pair(4 * tree_period_ns, std::int64_t{2}));
    EXPECT_EQ(saved.profile.costs[2].state, ThreadState::lock);
    EXPECT_EQ(sum_of(saved.slices.costs.front()), 1 + tree_period_ns);
    EXPECT_EQ(sum_of(saved.slices.costs.back()), 3 * tree_period_ns + 123);
}

/// A code like LAMMPS: a few hot functions with hundreds of instructions, and a long tail of paths into MPI.
/// The tail never ends, so it brings more distinct stacks than a real day does.
class SimulatedCode {
public:
    PathSample sample(Moment moment, std::int64_t ns, bool is_late) {
        const bool is_hot = draw(100) < 85;
        const std::size_t path = is_hot ? draw(6) : 6 + skewed(6000);
        const std::size_t function = !is_hot                ? 100 + (path + skewed(40)) % 3000
                                     : is_late && path == 0 ? 50
                                                            : path;
        PathSample made{first_thread, ThreadState::running, moment, ns};
        made.function = place_in(function);
        made.stack.push_back(place_in(function, 4 * skewed(is_hot ? 900 : 60)));
        for (std::size_t rest = path; rest != 0; rest /= 3) made.stack.push_back(place_in(4000 + rest, 8));
        for (std::size_t outer = 0; outer < 6; ++outer) made.stack.push_back(place_in(60 + outer, 8));
        return made;
    }

private:
    std::size_t draw(std::size_t limit) { return random_() % limit; }
    std::size_t skewed(std::size_t limit) { return draw(1 + draw(limit)); }

    std::mt19937 random_{15};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

TEST(CallTree, ADayTakesUnderOneMegabyteAndKeepsItsSumsAndPhases) {
    constexpr std::int64_t samples = 345'600;  // each stands for 50 of the day's 17 million
    constexpr std::int64_t ns = 50 * tree_period_ns;
    const Moment start = std::chrono::steady_clock::now();
    CallTree tree{start};
    SimulatedCode code;
    NsByPlace truth;
    for (std::int64_t count = 0; count < samples; ++count) {
        const PathSample sample = code.sample(start + count * ns * 1ns, ns, count >= samples / 2);
        truth[sample.function] += ns;
        tree.add(sample);
    }

    const SavedTree saved{tree};
    EXPECT_LT(saved.bytes, 900'000U) << "other collectors share the record";
    EXPECT_EQ(sum_of(saved.profile.costs), samples * ns);
    EXPECT_EQ(sum_of(saved.slices), samples * ns);
    EXPECT_LT(check_functions(saved.profile.costs, truth), samples * ns / 200);
    for (const PathCost& cost : saved.profile.costs) ASSERT_EQ(saved.stack_of(cost).back(), place_in(65, 8));

    const std::vector<PathCosts>& slices = saved.slices.costs;
    ASSERT_GE(slices.size(), 64U);
    NsByPlace early = self_by_function(slices[slices.size() / 2 - 2]);
    NsByPlace late = self_by_function(slices[slices.size() / 2 + 2]);
    EXPECT_EQ(early[place_in(50)] + late[place_in(0)], 0);
    const double slice_ns = static_cast<double>(saved.slices.slice_ns);
    EXPECT_NEAR(static_cast<double>(early[place_in(0)]) / slice_ns, 0.85 / 6, 0.02);
    EXPECT_NEAR(static_cast<double>(late[place_in(50)]) / slice_ns, 0.85 / 6, 0.02);
}

TEST(CallTree, JoinedInstructionsKeepTheirExpectedShares) {
    const Moment start = std::chrono::steady_clock::now();
    CallTree tree{start, {.entries = 800}};
    std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int count = 0; count < 20'000; ++count) {
        const std::uint64_t offset = count % 4 == 0 ? random() % 2000 * 2 : random() % 2000 * 2 + 1;
        tree.add({first_thread, ThreadState::running, start, 1, {place_in(1, offset)}, place_in(1)});
    }
    std::int64_t even_ns = 0;
    for (const PathCost& cost : SavedTree{tree}.profile.costs) even_ns += cost.place % 2 == 0 ? cost.ns : 0;
    EXPECT_NEAR(static_cast<double>(even_ns), 5000, 1500);
}

TEST(CallTree, ARecursionWithoutRepeatedPathsKeepsSelfCostsAndBothEnds) {
    const Moment start = std::chrono::steady_clock::now();
    CallTree tree{start, {.entries = 2000}};
    std::mt19937 random{2};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    NsByPlace truth;
    for (int count = 0; count < 3000; ++count) {
        const CodePlace function = place_in(random() % 3);
        PathSample sample{first_thread, ThreadState::running, start + count * 5ms, 1, {function}, function};
        for (int depth = 0; depth < 40; ++depth) sample.stack.push_back(place_in(9, random() % 2));
        sample.stack.push_back(place_in(10));
        ++truth[function];
        tree.add(sample);
    }
    const SavedTree saved{tree};
    EXPECT_LT(saved.profile.calls.size(), 4000U);
    EXPECT_EQ(self_by_function(saved.profile.costs), truth);
    for (const PathCost& cost : saved.profile.costs) ASSERT_EQ(saved.stack_of(cost).back(), place_in(10));
}

TEST(CallTree, OfManyThreadsTheLightOnesAreJoinedAndTheMainOneNever) {
    const Moment start = std::chrono::steady_clock::now();
    CallTree tree{start, {.threads = 16}};
    tree.set_main_thread({7, 9});
    tree.add({{7, 9}, ThreadState::running, start, 1, {place_in(1)}});
    tree.add({first_thread, ThreadState::running, start, 1000, {place_in(2)}});
    for (std::uint32_t tid = 10; tid < 510; ++tid)
        tree.add({{7, tid}, ThreadState::running, start, 2, {place_in(3)}});

    const SavedTree saved{tree};
    std::map<std::uint32_t, std::int64_t> by_thread;
    for (const PathCost& cost : saved.profile.costs)
        by_thread[saved.profile.threads[cost.thread].tid] += cost.ns;
    EXPECT_EQ(saved.profile.threads[saved.profile.main_thread].tid, 9U);
    EXPECT_EQ(by_thread[9], 1);
    EXPECT_EQ(by_thread[7], 1000);
    EXPECT_LE(by_thread.size(), 16U);
    EXPECT_EQ(sum_of(saved.profile.costs), 2001);
    EXPECT_EQ(sum_of(saved.slices), 2001);
}

TEST(CallTree, DamagedLinesAreRefused) {
    for (const char* paths :
         {"5\t0\t1\t2 0\t", "5\t0\t1\t1 1\t", "5\t0\t1\t\t0 0 2 0 0 1 0", "5\t1\t1\t\t",
          "5\t0\t1\t\t0 0 1 1 0 1 0", "5\t0\t1\t\t0 9 0", "5\t0\t1\t\t0 0 1 0 0 1 -6", "5\t0"})
        EXPECT_FALSE(parse_call_paths(parse_record(std::string{"paths\t"} + paths + '\n'))) << paths;
    EXPECT_TRUE(parse_call_paths(parse_record("paths\t5\t0\t1\t1 0\t0 0 1 1 0 1 0\n")));
}

}  // namespace
}  // namespace mpiprof
