#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "resolver/elf/entry_table.hpp"
#include "resolver/symbols/backtrace_log.hpp"
#include "resolver/symbols/label_check.hpp"
#include "resolver/symbols/names.hpp"
#include "resolver/symbols/runtime_symbols.hpp"
#include "resolver/symbols/symbolize.hpp"
#include "tests/unit/scratch_folder.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

std::string_view name_at(const SymbolTable& table, std::uint64_t address) {
    const CodeSymbol* const symbol = table.find(ElfAddress{address});
    return symbol != nullptr ? symbol->name : "none";
}

AddressRange range_of(std::uint64_t begin, std::uint64_t end) {
    return {ElfAddress{begin}, ElfAddress{end}};
}

/// What a table says of some addresses, in all the ways that naming asks.
std::vector<std::string> answers_of(const SymbolTable& table, std::span<const ElfAddress> addresses) {
    std::vector<std::string> answers;
    for (const ElfAddress address : addresses) {
        const CodeSymbol* const symbol = table.find(address);
        answers.push_back(symbol != nullptr ? std::string{symbol->name} + std::to_string(symbol->range.size())
                                            : "");
        answers.push_back(std::to_string(value(table.next_start(address).value_or(ElfAddress{}))));
    }
    return answers;
}

TEST(SymbolTable, ForAFewAddressesGivesTheAnswersOfTheWhole) {
    Dl_info libc{};
    ASSERT_NE(dladdr(reinterpret_cast<void*>(&gnu_get_libc_version), &libc), 0);
    const std::shared_ptr<const ElfFile> file = ElfFile::open(libc.dli_fname);
    if (file->has_symbol_table()) GTEST_SKIP() << "the C library is not stripped";
    const SymbolTable whole = read_symbol_table(file.get(), nullptr);
    std::mt19937 random{3};
    for (std::size_t count = 1; count < 100; ++count) {
        std::vector<ElfAddress> addresses(count);
        for (ElfAddress& address : addresses) {
            const AddressRange near = whole.symbols()[random() % whole.symbols().size()].range;
            address = ElfAddress{value(random() % 2 == 0 ? near.begin : near.end) + random() % 5 - 2};
        }
        std::ranges::sort(addresses);
        const SymbolTable few = read_symbol_table(file.get(), nullptr, addresses);
        EXPECT_LT(few.symbols().size(), whole.symbols().size() / 4);
        ASSERT_EQ(answers_of(few, addresses), answers_of(whole, addresses));
    }
}

TEST(NearbyFunctions, IncludeOneThatHoldsOthers) {
    const std::vector functions{range_of(1, 2),   range_of(3, 4),   range_of(10, 90), range_of(20, 30),
                                range_of(60, 70), range_of(91, 92), range_of(95, 99)};
    EXPECT_EQ(find_nearby(functions, std::vector{ElfAddress{50}}),
              (std::vector{true, false, true, true, true, false, true}));
}

TEST(Names, AreThoseOfTheSource) {
    EXPECT_EQ(function_name("_ZN4mesh5solveEi.isra.0.cold"), "mesh::solve(int)");
    EXPECT_EQ(function_name("__heat_MOD_step.constprop.1"), "heat::step");
    EXPECT_EQ(function_name("_QMheatPstep"), "heat::step");
    EXPECT_EQ(function_name("_Znwm@plt"), "operator new(unsigned long)@plt");
    EXPECT_EQ(function_name("helper.lto_priv.3.part.0"), "helper");
    EXPECT_EQ(function_name("_QMheatFstepPdamp"), "heat::step::damp");
    EXPECT_EQ(function_name("heat_MP_step_"), "heat::step");
    EXPECT_EQ(function_name("weather_IP_damp_"), "weather::damp");
    for (const char* const plain : {"f", "i", "_Zbroken", "__MOD_x", "solve_", ".cold", "v1.2", "", "_Read",
                                    "start_mp_comm_", "get_IP_address", "__nv_sqrt", "L_x__par_"}) {
        EXPECT_EQ(function_name(plain), plain);
    }
}

TEST(Names, OfOpenMpRegionsAreThoseOfTheirFunctions) {
    EXPECT_EQ(function_name("main._omp_fn.0.cold"), "main [OpenMP region 0]");
    EXPECT_EQ(function_name("_Z5solvei._omp_fn.12"), "solve(int) [OpenMP region 12]");
    EXPECT_EQ(function_name("__heat_MOD_step.constprop.0._omp_fn.1"), "heat::step [OpenMP region 1]");
    EXPECT_EQ(function_name("solve.omp_outlined.3"), "solve [OpenMP region 3]");
    EXPECT_EQ(function_name(".omp_task_entry..4"), "[OpenMP task 4]");
    EXPECT_EQ(function_name("_QMheatPstep..omp_par.1"), "heat::step [OpenMP region 1]");
    EXPECT_EQ(function_name("solve_.DIR.OMP.PARALLEL.LOOP.2.split78"), "solve_ [OpenMP region 2]");
    EXPECT_EQ(function_name("L__Z5solvei_224__par_loop1_2.67"), "solve(int) [OpenMP region 1]");
    EXPECT_EQ(function_name("__nv_MAIN__F1L38_2"), "MAIN_ [OpenMP region 2]");
}

TEST(Names, OfRustAreDemangledInBothSchemes) {
    if (!demangle_rust("_RNvC4heat4main")) GTEST_SKIP() << "mpiprof was built without libiberty";
    // RUST
}

TEST(Aliases, FollowOneRule) {
    using enum ElfSymbol::Binding;
    const auto beats = [](std::string_view name, ElfSymbol::Binding binding, std::string_view other,
                          ElfSymbol::Binding its) {
        const ElfSymbol winner{.name = name, .size = 1, .binding = binding, .is_function = true};
        const ElfSymbol loser{.name = other, .size = 1, .binding = its, .is_function = true};
        return is_preferred_alias(winner, loser) && !is_preferred_alias(loser, winner);
    };
    EXPECT_TRUE(beats("pmpi_barrier_", weak, "ompi_barrier_f", global));
    EXPECT_TRUE(beats("read", weak, "__read", global));
    EXPECT_TRUE(beats("__sched_yield", global, "yield_inside", local));
    EXPECT_TRUE(beats("free", global, "cfree@GLIBC_2.2.5", global));
    EXPECT_TRUE(beats("sin", weak, "sinf64", weak));
}

TEST(SymbolTable, RespectsSizesAndNesting) {
    const SymbolTable table{
        {{range_of(0x100, 0x200), "outer"},
         {range_of(0x120, 0x130), "inner"},
         {.range = range_of(0x140, 0x900), .name = "label", .extent = CodeSymbol::Extent::up_to_next},
         {range_of(0x300, 0x310), "last"}}};
    EXPECT_EQ(name_at(table, 0xff), "none");
    EXPECT_EQ(name_at(table, 0x12f), "inner");
    EXPECT_EQ(name_at(table, 0x130), "outer");
    EXPECT_EQ(name_at(table, 0x150), "outer");
    EXPECT_EQ(name_at(table, 0x200), "none");
    EXPECT_EQ(name_at(table, 0x310), "none");
}

constexpr std::string_view kallsyms_text =
    "ffffffff81000000 T _stext\nffffffff81000000 T _text\nffffffff81000100 t schedule\n"
    "ffffffff81000200 T _etext\nffffffffc0000000 t lnet_send\t[lnet]\n";
constexpr std::string_view jit_text =
    "1000 20 py::solve:/a b.py\r\n0x2000 10 old\n2008 10 new\n3000 zz bad\n";
constexpr std::string_view log_text = "[node1:47] [ 2] /my libs/libfoo.so.3(solve+0x2a)[0x7f00102a]";

TEST(Listings, KallsymsEndsFunctions) {
    const SymbolTable table = parse_kallsyms(kallsyms_text);
    EXPECT_EQ(name_at(table, 0xffffffff810001ff), "schedule");
    EXPECT_EQ(name_at(table, 0xffffffff81000200), "none");
    EXPECT_EQ(name_at(table, 0xffffffffc0000010), "lnet_send");
    EXPECT_EQ(name_at(table, 0xffffffffc0001000), "none");
    EXPECT_TRUE(parse_kallsyms("0000000000000000 T _stext\n").symbols().empty());
}

TEST(Listings, ReusedJitMemoryHasNoName) {
    const SymbolTable table = parse_jit_map(jit_text);
    EXPECT_EQ(name_at(table, 0x101f), "py::solve:/a b.py");
    EXPECT_EQ(name_at(table, 0x2009), "none");
    EXPECT_EQ(name_at(table, 0x3000), "none");
}

TEST(BacktraceLine, HasEachOfGlibcsForms) {
    const BacktraceLine named = parse_backtrace_line(log_text).value();
    EXPECT_EQ(named.process, "[node1:47]");
    EXPECT_EQ(named.path, "/my libs/libfoo.so.3");
    EXPECT_EQ(named.symbol, "solve");
    EXPECT_EQ(named.offset, 0x2aU);
    EXPECT_EQ(parse_backtrace_line("./a.out(+0x1234) [0x55501234]").value().offset, 0x1234U);
    EXPECT_EQ(parse_backtrace_line("a.out() [0x401136]").value().offset, 0x401136U);
    EXPECT_EQ(parse_backtrace_line("[n:1] [10] lmp[0x401136]").value().path, "lmp");
    EXPECT_FALSE(parse_backtrace_line("Failing at address [0x10]"));
}

TEST(TextParsers, SurviveCutsAndMutations) {
    std::mt19937 random{3};
    for (int trial = 0; trial < 20000; ++trial) {
        std::string text{std::array{kallsyms_text, jit_text, log_text}[random() % 3]};
        for (int change = 0; change < 3; ++change)
            text[random() % text.size()] = text[random() % text.size()];
        if (trial % 4 == 0) text.resize(random() % text.size());
        for (const SymbolTable& table : {parse_kallsyms(text), parse_jit_map(text)}) {
            for (const CodeSymbol& symbol : table.symbols()) ASSERT_FALSE(symbol.name.empty()) << text;
        }
        const std::optional<BacktraceLine> frame = parse_backtrace_line(text);
        ASSERT_TRUE(!frame || frame->end <= text.size()) << text;
    }
}

TEST(RunningKernel, NamesOnlyItself) {
    const RunningKernel running{"6.1", "boot", "ab12", kallsyms_text};
    const auto judge = [&](const char* release, const char* boot, const char* build_id,
                           std::uint64_t anchor) {
        return judge_running_kernel(
            {.build_id = build_id, .kernel = {release, boot, "_text", RuntimeAddress{anchor}}}, running);
    };
    EXPECT_TRUE(judge("6.1", "boot", "", 0).verified);
    EXPECT_EQ(judge("6.1", "", "ab12", 0xffffffff80000000).shift, 0x1000000U);
    EXPECT_TRUE(judge("6.1", "", "ab12", 0xffffffff80000000).only_within);
    EXPECT_FALSE(judge("6.1", "", "", 0xffffffff81000000).verified);
    EXPECT_FALSE(judge("6.1", "", "", 0xffffffff80000000).accepted);
    EXPECT_FALSE(judge("6.1", "", "cd34", 0xffffffff81000000).accepted);
    EXPECT_FALSE(judge("5.4", "", "", 0xffffffff81000000).accepted);
    EXPECT_FALSE(judge("6.1", "other", "ab12", 0).accepted);
}

TEST(LabelCheck, DoubtsCodeThatWasReachedByAJump) {
    const ModuleEvidence evidence{.entries = {{ElfAddress{0x5000}, "get"}, {ElfAddress{0x5100}, ""}}};
    const Label get{"get'2"};
    LabelCheck check{evidence};
    const auto holds = [&](std::uint64_t address) {
        return check.judge(ElfAddress{address}, get, {}).label_holds;
    };
    EXPECT_FALSE(holds(0x4f00));
    EXPECT_TRUE(holds(0x5000));
    EXPECT_TRUE(holds(0x5010));
    EXPECT_FALSE(holds(0x5200));

    LabelCheck outlined{evidence};
    EXPECT_TRUE(outlined.judge(ElfAddress{0x5004}, get, range_of(0x5000, 0x5010)).label_holds);
    EXPECT_FALSE(outlined.judge(ElfAddress{0x5010}, get, range_of(0x5010, 0x5080)).label_holds);
}

/// Profiles of a small library that the C compiler builds on the spot.
class Symbolize : public testing::Test {
protected:
    ModuleId add_library(const std::string& name, const std::string& flags) {
        const auto source = folder.write("library.c", R"(#include <stdlib.h>
            volatile int sink;
            static __attribute__((noinline)) void hidden(void) { sink += 2; }
            inline __attribute__((always_inline)) void both(void) { sink *= 3; }
            extern void both(void);
            int solve(int n) { hidden(); both(); if (n) abort(); return sink; })");
        const std::string path = folder.path() / name;
        const std::string command =
            "cc -O2 -shared -fPIC -Wl,-soname,libfoo.so.3 '" + source.string() + "' -o '" + path + "' ";
        EXPECT_EQ(std::system((command + flags).c_str()), 0);
        const auto file = ElfFile::open(path);
        const ModuleId module = profile.modules.add({.path = path, .build_id = file->build_id()});
        const ElfSection& text = *file->section(".text");
        for (std::uint64_t byte = 0; byte < text.size; ++byte) {
            profile.locations.add({module, FileOffset{value(text.offset) + byte}});
        }
        return module;
    }

    Symbols run() {
        ModuleStore store{{}};
        return symbolize(profile, store);
    }

    static std::vector<Function> named(const Symbols& symbols, std::string_view prefix) {
        std::vector<Function> found;
        for (const Function& function : symbols.functions) {
            if (function.name.starts_with(prefix)) found.push_back(function);
        }
        return found;
    }

    ScratchFolder folder;
    Profile profile;
};

TEST_F(Symbolize, PiecesAndInlinedCopiesJoinTheirFunctionButModulesShareNone) {
    add_library("one", "-g");
    add_library("two", "-g");
    const Symbols symbols = run();
    for (const char* const name : {"solve", "both", "hidden"}) {
        const std::vector<Function> functions = named(symbols, name);
        ASSERT_EQ(functions.size(), 2U) << name;
        EXPECT_NE(functions[0].module, functions[1].module);
        EXPECT_EQ(functions[0].named_by, NamedBy::debuginfo);
        EXPECT_TRUE(functions[0].entry);
    }
    EXPECT_EQ(named(symbols, "hidden")[0].line, 3U);
}

TEST_F(Symbolize, AFunctionWithoutSymbolIsOneRow) {
    add_library("whole", "");
    const std::uint32_t bytes = profile.locations.ids().size;
    const ModuleId stripped = add_library("libfoo.so.3.1", "-s");
    const Symbols symbols = run();
    const Function hidden = named(symbols, "hidden").at(0);
    const std::string expected = "libfoo.so.3+" + format_hex(value(*hidden.entry));
    for (std::uint32_t byte = 0; byte < bytes; ++byte) {
        const auto name_of = [&](std::uint32_t index) {
            return symbols.functions[symbols.locations[LocationId{index}].frames.back().function].name;
        };
        EXPECT_EQ(name_of(byte) == "hidden", name_of(bytes + byte) == expected) << byte;
    }
    EXPECT_FALSE(symbols.modules[stripped].remedy.empty());
}

TEST_F(Symbolize, LabelsAndJitMapsNameWhatNoFileCan) {
    const ModuleId gone = profile.modules.add({.path = "/gone/libfoo.so"});
    profile.locations.add({gone, {}, profile.labels.add({"walk", "a.c", 3})});
    profile.locations.add({gone, {}, profile.labels.add({"walk'2", "a.c", 4})});
    profile.locations.add({gone, FileOffset{0x1234}});
    const ModuleId jit =
        profile.modules.add({.kind = ModuleKind::anonymous, .path = folder.write("perf-1.map", jit_text)});
    profile.locations.add({jit, RuntimeAddress{0x1004}});
    profile.locations.add({jit, RuntimeAddress{0x9000}});

    std::vector<std::pair<std::string, NamedBy>> names;
    for (const Function& function : run().functions) names.emplace_back(function.name, function.named_by);
    const decltype(names) expected{{"walk", NamedBy::profile},
                                   {"libfoo.so+0x1234", NamedBy::address},
                                   {"py::solve:/a b.py", NamedBy::symbols},
                                   {"[generated code]", NamedBy::address}};
    EXPECT_EQ(names, expected);
}

}  // namespace
}  // namespace mpiprof
