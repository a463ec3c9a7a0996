#include <gtest/gtest.h>

#include "tests/unit/scratch_folder.hpp"
#include "wrappers/system/kernel.hpp"
#include "wrappers/tools/perf.hpp"
#include "wrappers/tools/tool.hpp"

namespace mpiprof {
namespace {

constexpr std::uint64_t kib = 1024;

TEST(CpuTimers, AnOldKernelDefersThemOnlyWhereItsConfigurationSaysSo) {
    const ScratchFolder root;
    EXPECT_TRUE(defers_cpu_timers("5.14.0-427.el9.x86_64", "x86_64", root.path()));
    EXPECT_FALSE(defers_cpu_timers("5.14.0-427.el9.aarch64", "aarch64", root.path()));
    root.write("boot/config-4.18.0", "#\nCONFIG_HAVE_POSIX_CPU_TIMERS_TASK_WORK=y\n");
    EXPECT_FALSE(defers_cpu_timers("4.18.0", "x86_64", root.path()));
    root.write("lib/modules/4.18.0/config", "#\nCONFIG_POSIX_CPU_TIMERS_TASK_WORK=y\n");
    EXPECT_TRUE(defers_cpu_timers("4.18.0", "x86_64", root.path()));
}

TEST(PerfBuffers, AllRanksFitWhicheverStartsLast) {
    for (const std::uint64_t cpus : {1U, 2U, 64U, 256U}) {
        for (const std::uint64_t limit : {0 * kib, 64 * kib, 8192 * kib}) {
            const LockedMemory memory{.cpus = cpus, .user_bytes_per_cpu = 516 * kib, .process_bytes = limit};
            for (RankNumber ranks = 1; ranks <= 256; ++ranks) {
                const std::uint64_t ring = ring_bytes(memory, ranks);
                const std::uint64_t each = (ring + memory.page_size) * cpus;
                EXPECT_TRUE(ring == 0 || each <= limit || each * ranks <= 516 * kib * cpus + limit);
            }
        }
    }
}

TEST(PerfBuffers, AHostKeepsToItsBudget) {
    for (const std::uint64_t cpus : {2U, 64U, 128U, 256U, 768U}) {
        for (RankNumber ranks = 1; ranks <= cpus; ++ranks) {
            const LockedMemory memory{.cpus = cpus};
            const std::uint64_t ring = ring_bytes(memory, ranks);
            EXPECT_TRUE(ring == 0 || (ring + memory.page_size) * cpus * ranks <= kib * kib * kib);
        }
    }
    EXPECT_EQ(ring_bytes({.cpus = 64}, 64), 128 * kib);
    EXPECT_TRUE(locked_memory_problem("", {.cpus = 256}, 256).remedy.ends_with("--ranks=0-30"));
    EXPECT_EQ(fit_capture({}, ring_bytes({.cpus = 256}, 31)), StackCapture{});
}

TEST(PerfBuffers, StacksShrinkWithTheRing) {
    EXPECT_EQ(fit_capture({}, 128 * kib), StackCapture{});
    EXPECT_EQ(fit_capture({}, 64 * kib), (StackCapture{CallGraph::dwarf, 8192}));
    EXPECT_EQ(fit_capture({CallGraph::dwarf, 65528}, 256 * kib), (StackCapture{CallGraph::dwarf, 32768}));
    EXPECT_EQ(fit_capture({}, 32 * kib), StackCapture{CallGraph::frame_pointers});
    EXPECT_EQ(fit_capture({}, 16 * kib), std::nullopt);
}

TEST(PerfFailures, UnknownOptionsAreNamed) {
    EXPECT_EQ(unknown_perf_option("  Error: unknown switch `z'\n"), "z");
    EXPECT_EQ(unknown_perf_option("  Error: unknown option `control=fd:3,4'\n"), "control");
    EXPECT_EQ(unknown_perf_option("Permission error mapping pages.\n"), std::nullopt);
}

TEST(Tools, OptionsThatAToolCannotHonourAreRefused) {
    for (const ToolPlan& plan : std::initializer_list<ToolPlan>{
             {.name = "gprof"},
             {.name = "auto", .arguments = {"-g"}},
             {.name = "sample", .arguments = {"-g"}},
             {.name = "sample", .stack_size = 4096},
             {.name = "perf", .arguments = {"--output=x"}},
             {.name = "perf", .call_graph = CallGraph::none, .stack_size = 4096},
             {.name = "pprof", .frequency = 5000},
             {.name = "pprof", .arguments = {"--fast"}},
             {.name = "callgrind", .frequency = 99},
             {.name = "callgrind", .arguments = {"--callgrind-out-file=x"}},
         }) {
        EXPECT_THROW(validate_tool_plan(plan), Error) << plan.name;
    }
    for (const std::string& name : tool_names()) EXPECT_NO_THROW(validate_tool_plan({.name = name}));
}

TEST(Tools, EachRowOfTheTableHoldsTheToolOfItsName) {
    for (const ToolInfo& tool : tool_infos)
        EXPECT_EQ(planned_tool({.name = std::string{tool.name}}).name, tool.name);
    EXPECT_EQ(tool_info("auto").output, ToolOutput::unknown);
}

TEST(Tools, AutoNeverDropsAnOption) {
    EXPECT_EQ(&planned_tool({}), &sample_tool);
    EXPECT_EQ(&planned_tool({.frequency = 99}), &sample_tool);
    EXPECT_EQ(&planned_tool({.events = {"cycles"}}), &perf_tool);
    EXPECT_EQ(&planned_tool({.call_graph = CallGraph::none}), &perf_tool);
    EXPECT_EQ(&planned_tool({.stack_size = 4096}), &perf_tool);
}

}  // namespace
}  // namespace mpiprof
