#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "resolver/import/callgrind/callgrind_parser.hpp"
#include "resolver/import/profile_file.hpp"
#include "tests/unit/resolver/import/made_files.hpp"

namespace mpiprof {
namespace {

constexpr auto kernel_context = static_cast<std::uint64_t>(-128);
constexpr auto user_context = static_cast<std::uint64_t>(-512);
constexpr std::uint64_t kernel_base = 0xffffffff81000000;

RankData state_of(const Profile& profile) {
    return profile.ranks[RankId{0}].data;
}

TEST(PerfReader, FollowsTimeAndNotTheOrderOfTheFile) {
    PerfPipe file;
    file.sample(20, 1, 0x1010);
    file.sample(40, 1, 0x1010);
    file.end_round();
    file.map(10, 1, 0x1000, 0x1000, 0, "/a");
    file.map(30, 1, 0x1000, 0x1000, 0x5000, "/b");
    EXPECT_EQ(stack_costs(import_bytes(file.bytes)), (StackCosts{{"/a+0x10", 1}, {"/b+0x5010", 1}}));
}

TEST(PerfReader, AMappingInsideAnotherLeavesBothEnds) {
    PerfPipe file;
    file.map(1, 1, 0x1000, 0x3000, 0x8000, "/a");
    file.map(2, 1, 0x2000, 0x1000, 0, "//anon");
    for (const std::uint64_t address : {0x1fffU, 0x2000U, 0x3000U, 0x4000U}) file.sample(3, 1, address);
    EXPECT_EQ(
        stack_costs(import_bytes(file.bytes)),
        (StackCosts{
            {"/a+0x8fff", 1}, {"/tmp/perf-1.map+0x2000", 1}, {"/a+0xa000", 1}, {"[unknown]+0x4000", 1}}));
}

TEST(PerfReader, AForkCopiesTheMappingsAndAnExecDropsThem) {
    PerfPipe file;
    file.map(1, 1, 0x1000, 0x1000, 0, "/parent");
    file.fork(2, 2, 1);
    file.map(3, 1, 0x1000, 0x1000, 0, "/later");
    file.sample(4, 2, 0x1001);
    file.exec(5, 2, "new");
    file.sample(6, 2, 0x1002);
    file.sample(7, 1, 0x1003);
    const Profile profile = import_bytes(file.bytes);
    EXPECT_EQ(stack_costs(profile),
              (StackCosts{{"/parent+0x1", 1}, {"[unknown]+0x1002", 1}, {"/later+0x3", 1}}));
    EXPECT_EQ(profile.costs.get({0}).back().name, "new");
}

TEST(PerfReader, StepsBackFromReturnAddressesAndStopsAtGarbage) {
    PerfPipe file;
    file.map(1, UINT32_MAX, kernel_base, 0x1000, kernel_base, "[kernel.kallsyms]_text", PerfPipe::in_kernel);
    file.map(1, 1, 0x1000, 0x1000, 0, "/a");
    file.sample(2, 1, kernel_base + 1,
                {kernel_context, kernel_base + 2, kernel_base + 9, user_context, 0x1020, 0x1031, 7, 0x1040},
                PerfPipe::in_kernel);
    EXPECT_EQ(
        stack_costs(import_bytes(file.bytes)),
        (StackCosts{
            {"[kernel.kallsyms]+0xffffffff81000001 < [kernel.kallsyms]+0xffffffff81000008 < /a+0x20 < /a+0x30",
             1}}));
}

/// Gives the instruction and the value of one register as its caller, and never reaches the end.
class RegisterUnwinder final : public Unwinder {
public:
    RegisterUnwinder(Architecture architecture, std::size_t number)
        : architecture_{architecture}, number_{number} {}

    std::unique_ptr<Session> start() const override { return std::make_unique<Walk>(*this); }

private:
    struct Walk final : Session {
        explicit Walk(const RegisterUnwinder& unwinder) : owner{unwinder} {}

        bool unwind(const StackSnapshot& snapshot, const CodeMap& code,
                    std::vector<RuntimeAddress>& frames) override {
            EXPECT_EQ(snapshot.architecture, owner.architecture_);
            EXPECT_EQ(snapshot.stack.size(), 8U);
            EXPECT_EQ(code.locate(snapshot.instruction).value().module->path, "/a");
            frames = {snapshot.instruction, RuntimeAddress{snapshot.registers[owner.number_]}};
            return false;
        }

        const RegisterUnwinder& owner;
    };

    Architecture architecture_;
    std::size_t number_;
};

/// One sample in the kernel, whose n-th register holds 0x1000 + n.
StackCosts unwound_with(std::uint64_t mask, const Unwinder& unwinder) {
    PerfPipe file{mask};
    file.map(1, 1, 0x1000, 0x1000, 0, "/a");
    std::vector<std::uint64_t> state{2};
    for (int index = 0; index < std::popcount(mask); ++index)
        state.push_back(0x1000U + static_cast<unsigned>(index));
    state.insert(state.end(), {16, 0, 0, 8});
    file.sample(2, 1, kernel_base, {kernel_context, kernel_base}, PerfPipe::in_kernel, state);
    return stack_costs(import_bytes(file.bytes, &unwinder));
}

TEST(PerfReader, HandsRegistersOverByTheirDwarfNumbers) {
    const std::string kernel = "[unknown]+0xffffffff81000000 < ";
    EXPECT_EQ(unwound_with(0xff0fff, RegisterUnwinder{Architecture::x86_64, 3}),
              (StackCosts{{kernel + "/a+0x8 < /a+0x1 < cut", 1}}));
    EXPECT_EQ(unwound_with(0xff0fff, RegisterUnwinder{Architecture::x86_64, 15}),
              (StackCosts{{kernel + "/a+0x8 < /a+0x13 < cut", 1}}));
    EXPECT_EQ(unwound_with(0x1ffffffff, RegisterUnwinder{Architecture::aarch64, 31}),
              (StackCosts{{kernel + "/a+0x20 < /a+0x1f < cut", 1}}));
}

TEST(PerfReader, PassesVectorRegistersOnTheWayToTheStack) {
    PerfPipe file{0xff0fff};
    file.map(1, 1, 0x1000, 0x1000, 0, "/a");
    std::vector<std::uint64_t> state(21, 0x1010);
    state.front() = 2 | 4;
    state.insert(state.end(), {2, 2, 1, 1, 9, 9, 9, 9, 9, 16, 0, 0, 8});
    file.sample(2, 1, 0x1010, {}, PerfPipe::in_user, state);
    const RegisterUnwinder unwinder{Architecture::x86_64, 3};
    EXPECT_EQ(stack_costs(import_bytes(file.bytes, &unwinder)), (StackCosts{{"/a+0x10 < /a+0x10 < cut", 1}}));
}

TEST(PerfReader, JoinsDeferredCallersToTheirSamples) {
    constexpr auto deferred = static_cast<std::uint64_t>(-640);
    PerfPipe file;
    file.map(1, 1, 0x1000, 0x1000, 0, "/a");
    file.fork(2, 2, 1);
    file.name_kernel_code(2, kernel_base, 0x100, "bpf_prog_1");
    for (const std::uint64_t time : {3U, 4U})
        file.sample(time, 1, kernel_base, {kernel_context, kernel_base, deferred, 71}, PerfPipe::in_kernel);
    file.sample(5, 2, 0x1050, {deferred, 72});
    file.defer(6, 2, 72, {0x1050, 0x1061});
    file.defer(7, 1, 71, {0x1010, 0x1021});
    file.sample(8, 2, 0x1050, {deferred, 72});
    file.sample(9, 1, 0x1070, {deferred, 73});
    file.defer(10, 1, 74, {0x1010, 0x1021});
    file.sample(11, 1, 0x1080, {deferred, 75});
    const Profile profile = import_bytes(file.bytes);
    EXPECT_EQ(stack_costs(profile), (StackCosts{{"bpf_prog_1+0xffffffff81000000 < /a+0x10 < /a+0x20", 2},
                                                {"/a+0x50 < /a+0x60", 2},
                                                {"/a+0x70 < cut", 1},
                                                {"/a+0x80 < cut", 1}}));
    EXPECT_EQ(warnings_of(profile), "");
}

TEST(PerfReader, TakesCallersFromTheLastBranches) {
    constexpr std::uint64_t branch_stack = 1 << 11;
    constexpr std::uint64_t calls_with_index = 1 << 11 | 1 << 17;
    PerfPipe file;
    file.change_event(branch_stack, calls_with_index);
    file.map(1, 1, 0x1000, 0x1000, 0, "/a");
    file.sample(2, 1, 0x1010, {user_context, 0x1010, 0x1999}, PerfPipe::in_user,
                {2, 0, 0x1120, 0x1000, 0, 0x1230, 0x1100, 0});
    const Profile profile = import_bytes(file.bytes);
    EXPECT_EQ(stack_costs(profile), (StackCosts{{"/a+0x10 < /a+0x120 < /a+0x230", 1}}));
    EXPECT_EQ(std::pair(profile.shape, profile.job.stack_source),
              std::pair(CostShape::stacks, StackSource::none));
}

TEST(PerfReader, KeepsMovedCodeOnlyWhereItCannotHaveBeenUnloaded) {
    PerfPipe file;
    file.exec(1, 1, "a");
    file.map(2, 1, 0x1000, 0x2000, 0x8000, "/a");
    file.map(3, 1, 0x5000, 0x1000, 0, "/plugin");
    file.fork(4, 2, 1);
    file.map(5, 2, 0x2000, 0x2000, 0, "/anon_hugepage (deleted)");
    file.map(5, 2, 0x1000, 0x1000, 0, "/huge/libhugetlbfs.tmp (deleted)");
    file.map(6, 2, 0x5000, 0x1000, 0, "/memfd:jit (deleted)");
    for (const std::uint64_t address : {0x1010U, 0x2010U, 0x3010U, 0x5010U}) file.sample(7, 2, address);
    EXPECT_EQ(stack_costs(import_bytes(file.bytes)), (StackCosts{{"/a+0x8010", 1},
                                                                 {"/a+0x9010", 1},
                                                                 {"/tmp/perf-2.map+0x3010", 1},
                                                                 {"/tmp/perf-2.map+0x5010", 1}}));
}

TEST(PerfReader, SaysWhatItPassesOver) {
    PerfPipe file;
    file.change_event(std::uint64_t{1} << 40);
    file.sample(1, 1, 0x1000);
    file.throttle(2);
    file.record(71, 0, packed_words({0}));
    file.record(76, 0, "");
    file.record(40, 0, packed_words({1, 3}));
    file.map(4, 1, 0x1000, 0x1000, 0, "/a", PerfPipe::in_user | 1 << 12);
    const std::string warnings = warnings_of(import_bytes(file.bytes));
    for (const char* const text : {"throttled", "hardware trace", "perf stat", "--proc-map-timeout",
                                   "records of type 40, the sample fields 0x10000000000"})
        EXPECT_NE(warnings.find(text), std::string::npos) << text;
}

TEST(PerfReader, CountsLostSamples) {
    PerfPipe file;
    file.sample(1, 1, 0x1000);
    file.lose(2, 30);
    file.lose(3, 12);
    const Profile profile = import_bytes(file.bytes);
    EXPECT_EQ(profile.ranks[RankId{0}].lost_samples, 42U);
    EXPECT_NE(warnings_of(profile).find("perf lost 42 samples"), std::string::npos);
}

TEST(PerfReader, SaysWhenThereIsNoSample) {
    const Profile profile = import_bytes(PerfPipe{}.bytes);
    EXPECT_EQ(state_of(profile), RankData::complete);
    EXPECT_NE(warnings_of(profile).find("too short for a sample"), std::string::npos);
}

const std::string callgrind_text = R"(# callgrind format
creator: callgrind-3.19.0
positions: instr line
events: Ir Dr
ob=(1) /a
fl=(1) a.c
fn=(1) main
0x100 10 5 1
fi=(2) inlined.h
+4 +2 7
cob=(2) /b
cfn=(2) f'2
calls=3 0x200 -9
* * 30 2
jcnd=1/2 +64 *
* *
+1 * 1
cfn=(1)
calls=1 0x100 10
* * 4

ob=(2)
fn=(2)
0x200 3 30 2
totals: 43 3
)";

TEST(CallgrindReader, UndoesBothCompressions) {
    const Profile profile = import_bytes(callgrind_text);
    EXPECT_EQ(state_of(profile), RankData::complete);
    EXPECT_EQ(stack_costs(profile), (StackCosts{{"/a+0x100 main:10", 5},
                                                {"/a+0x104 main:12", 7},
                                                {"/a+0x105 main:12", 1},
                                                {"/b+0x200 f:3", 30}}));
    const std::vector<ArcCost> arcs = profile.costs.get({0}).front().arcs;
    ASSERT_EQ(arcs.size(), 3U);
    EXPECT_EQ(describe_location(profile, arcs[0].call_site), "/a+0x104 main:12");
    EXPECT_EQ(describe_location(profile, arcs[0].callee), "/b+0x200 f:3");
    EXPECT_EQ(std::pair(arcs[0].inclusive, arcs[0].calls), std::pair(Cost{30}, std::uint64_t{3}));
    EXPECT_EQ(describe_location(profile, arcs[2].callee), "/a+0x100 main:10") << "cob= holds for one call";
    EXPECT_EQ(profile.modules[ModuleId{1}].evidence.entries.at(0).name, "f");
}

TEST(CallgrindReader, NotesEntriesForAModuleWithABuildIdToo) {
    const std::vector<ProcessImage> images{{.loads = {{.path = "/b", .build_id = "bb"}}}};
    Recording recording;
    format_of(bytes_of(callgrind_text))
        ->read({.bytes = bytes_of(callgrind_text), .images = images}, recording);
    const Module& module = recording.tables[ModuleId{1}];
    EXPECT_EQ(module.build_id, "bb");
    EXPECT_EQ(module.evidence.entries.at(0).address, ElfAddress{0x200});
}

TEST(CallgrindReader, ReadsWindowsTextAndSeveralParts) {
    std::string windows = "\xef\xbb\xbf";
    for (const char letter : callgrind_text) windows += letter == '\n' ? " \r\n\r\n" : std::string{letter};
    EXPECT_EQ(stack_costs(import_bytes(windows)), stack_costs(import_bytes(callgrind_text)));

    const Profile two_parts =
        import_bytes(callgrind_text + "part: 2\nevents: Dr Ir\nfn=(2)\n0x200 3 1 12\ntotals: 1 12\n");
    EXPECT_EQ(state_of(two_parts), RankData::complete);
    EXPECT_EQ(stack_costs(two_parts).at("/b+0x200 f:3"), 42);
}

/// Each line's kind and numbers, up to the first error.
std::vector<std::vector<std::uint64_t>> parsed_numbers(std::string_view text) {
    std::vector<std::vector<std::uint64_t>> lines;
    CallgrindParser parser{text};
    try {
        while (const CallgrindLine* const line = parser.next()) {
            auto& numbers = lines.emplace_back(1, static_cast<std::uint64_t>(line->kind));
            if (line->kind != CallgrindLine::Kind::cost && line->kind != CallgrindLine::Kind::call_cost)
                continue;
            numbers.insert(numbers.end(), {line->position.address.value_or(0), line->position.line});
            numbers.insert(numbers.end(), line->costs.begin(), line->costs.end());
        }
    } catch (const MalformedInput&) {
        lines.emplace_back();
    }
    return lines;
}

TEST(CallgrindParser, ReadsPlainLinesAsItReadsThoseWithABlankAtTheEnd) {
    const std::vector<std::string> words{"0",
                                         "7",
                                         "12",
                                         "345",
                                         "+3",
                                         "+10",
                                         "-2",
                                         "*",
                                         "*",
                                         "1",
                                         "2",
                                         "0x1f",
                                         "*4",
                                         "+",
                                         ".",
                                         "3z",
                                         "999999999999999999",
                                         "9223372036854775808",
                                         "18446744073709551616"};
    std::mt19937 random{7};
    for (int round = 0; round < 5000; ++round) {
        std::string plain = round % 2 == 0 ? "positions: instr line\n" : "positions: line\n";
        std::string padded = plain;
        for (int count = 0; count < 3; ++count) {
            std::string line = random() % 4 == 0 ? "calls=1 +8 2\n" : "";
            for (auto left = 1 + random() % 4; left > 0; --left)
                line += words[random() % words.size()] + (left > 1 ? " " : "");
            plain += line + "\n";
            padded += line + " \n";
        }
        ASSERT_EQ(parsed_numbers(plain), parsed_numbers(padded)) << plain;
    }
}

TEST(CallgrindReader, TakesAnAddressFromAFunctionsName) {
    EXPECT_EQ(stack_costs(import_bytes("events: Ir\nob=/a\nfl=???\nfn=0x0000000000001100'2\n0 9\n")),
              (StackCosts{{"/a+0x1100", 9}}));
}

TEST(CallgrindReader, DropsANumberThatWasCut) {
    const Profile profile = import_bytes(callgrind_text.substr(0, callgrind_text.rfind("0 2\n")));
    EXPECT_EQ(state_of(profile), RankData::partial);
    EXPECT_FALSE(stack_costs(profile).contains("/b+0x200 f:3"));
}

TEST(CallgrindReader, NoticesALostLine) {
    std::string text = callgrind_text;
    const Profile profile = import_bytes(text.erase(text.find("+1 * 1\n"), 7));
    EXPECT_NE(warnings_of(profile).find("add up to 42, but its line of totals says 43"), std::string::npos);
}

TEST(CallgrindReader, StopsWhereSumsWouldOverflow) {
    const Profile profile = import_bytes("events: Ir\nfn=f\n1 9223372036854775807\n1 1\n");
    EXPECT_EQ(state_of(profile), RankData::partial);
    EXPECT_EQ(stack_costs(profile).at("[unknown] f:1"), INT64_MAX);
}

TEST(CallgrindReader, ACachegrindFileEndsInItsSummary) {
    const std::string text = "desc: I1 cache: 32768 B\ncmd: a\nevents: Ir Dr\nfl=a.c\nfn=f\n1 5 .\n";
    EXPECT_EQ(state_of(import_bytes(text)), RankData::partial);
    EXPECT_EQ(state_of(import_bytes(text + "summary: 5 0\n")), RankData::complete);
}

const std::string maps_text =
    "1000-2000 r-xp 00003000 08:01 7   /my programs/a\n"
    "2000-3000 rw-p 00004000 08:01 7   /my programs/a\n"
    "5000-6000 r-xp 00000000 08:01 8   /lib/libprofiler.so.0\n"
    "7000-8000 r-xp 00000000 08:01 9   /lib/libc.so.6\n";

TEST(GperftoolsReader, KeepsTheCallersThatAllStacksShare) {
    EXPECT_EQ(stack_costs(import_bytes(
                  gperftools_file({4, 3, 0x1010, 0x1021, 0x7031, 1, 3, 0x2000, 0x1021, 0x7031}, maps_text))),
              (StackCosts{{"/my programs/a+0x3010 < /my programs/a+0x3020 < /lib/libc.so.6+0x30", 4},
                          {"[unknown]+0x2000 < /my programs/a+0x3020 < /lib/libc.so.6+0x30", 1}}));
}

TEST(GperftoolsReader, DropsItsSignalHandler) {
    const StackCosts expected{{"/my programs/a+0x3010 < /my programs/a+0x3020", 2}};
    EXPECT_EQ(stack_costs(import_bytes(gperftools_file({2, 4, 0x1010, 0x5005, 0x7040, 0x1021}, maps_text))),
              expected);
    EXPECT_EQ(stack_costs(import_bytes(gperftools_file({2, 4, 0x1010, 0x1777, 0x1010, 0x1021}, maps_text))),
              expected);
}

TEST(GperftoolsReader, ReadsWordsOf32Bits) {
    const std::vector<std::uint32_t> words{0, 3, 0, 10000, 0, 6, 1, 0x1010, 0, 1, 0};
    const std::string file = std::string{as_text(std::as_bytes(std::span{words}))} + maps_text;
    EXPECT_EQ(stack_costs(import_bytes(file)), (StackCosts{{"/my programs/a+0x3010", 6}}));
}

TEST(GperftoolsReader, RefusesAnImpossibleDepth) {
    const Profile profile = import_bytes(gperftools_file({1, 1, 0x1010, 1, 1ULL << 61}, maps_text));
    EXPECT_EQ(state_of(profile), RankData::partial);
    EXPECT_NE(warnings_of(profile).find("the limits are 8192"), std::string::npos);
}

std::vector<std::string> one_file_of_each_format() {
    PerfPipe perf;
    perf.map(1, 1, 0x1000, 0x1000, 0, "/a");
    perf.fork(2, 2, 1);
    for (std::uint64_t time = 3; time < 9; ++time)
        perf.sample(time, 2, 0x1000 + time, {user_context, 0x1000, 0x1100});
    return {perf.bytes, callgrind_text, gperftools_file({4, 2, 0x1010, 0x1021, 3, 1, 0x1011}, maps_text)};
}

std::string massif_file(const std::string& time_unit) {
    std::string text = "desc: (none)\ncmd: ./app\ntime_unit: " + time_unit + '\n';
    for (const char* const snapshot :
         {"time=0\nmem_heap_B=0", "time=5\nmem_heap_B=800", "time=x\nmem_heap_B=1", "time=4\nmem_heap_B=2",
          "time=9\nmem_heap_B=300"}) {
        text += std::string{"snapshot=0\n"} + snapshot + "\nmem_heap_extra_B=8\nheap_tree=empty\n";
    }
    return text;
}

TEST(Massif, GivesTheHeapOverTimeWithoutItsDamagedPoints) {
    for (const auto& [given, unit, scale] :
         {std::tuple{"ms", "ns", 1'000'000}, {"B", "bytes", 1}, {"i", "instructions", 1}}) {
        const ScratchFolder folder;
        const Profile profile =
            import_profiles(find_inputs({folder.write("massif.out", massif_file(given))}), nullptr);
        const Series& heap = profile.ranks[RankId{0}].series.at(0);
        EXPECT_EQ(std::tuple(heap.name, heap.unit, heap.time_unit), std::tuple("heap", "bytes", unit));
        std::vector<std::int64_t> numbers;
        for (const auto [time, value] : heap.points.unpack())
            numbers.insert(numbers.end(), {time / scale, value});
        EXPECT_EQ(numbers, (std::vector<std::int64_t>{0, 0, 5, 800, 9, 300}));
    }
}

/// The sum of the self costs that could be saved, and whether the reader took the bytes for a whole file.
std::pair<Cost, bool> salvage(const std::string& content) {
    const std::vector<char> exact{content.begin(), content.end()};  // so that a sanitizer sees the end
    const Bytes bytes = std::as_bytes(std::span{exact});
    const FileFormat* const format = format_of(bytes);
    Recording recording;
    bool whole = format != nullptr;
    try {
        if (whole) format->read({.bytes = bytes}, recording);
    } catch (const MalformedInput&) {
        whole = false;
    }
    Profile tables;
    std::move(recording.tables).move_into(tables);
    Cost sum = 0;
    for (const Stream& stream : std::move(recording.costs).take()) {
        for (const StackCost& entry : stream.stacks) {
            EXPECT_LT(entry.stack.index, tables.stacks.size());
            sum += entry.cost;
        }
    }
    return {sum, whole};
}

TEST(AnyReader, ALongerCutNeverGivesLess) {
    for (const std::string& file : one_file_of_each_format()) {
        const Cost total = salvage(file).first;
        Cost before = 0;
        for (std::size_t size = 0; size <= file.size(); ++size) {
            const auto [saved, whole] = salvage(file.substr(0, size));
            EXPECT_TRUE(before <= saved && saved <= total) << size;
            // Only a pipe that is cut between two records cannot tell.
            EXPECT_TRUE(!whole || saved == total || file.starts_with("PERFILE2")) << size;
            before = saved;
        }
        EXPECT_GT(total, 0);
    }
}

TEST(AnyReader, SurvivesChangedBytes) {
    std::mt19937 random{2024};
    for (const std::string& file : one_file_of_each_format()) {
        int refused = 0;
        for (int round = 0; round < 3000; ++round) {
            std::string changed = file;
            for (int count = 0; count <= round % 4; ++count)
                changed[random() % changed.size()] = static_cast<char>(random());
            refused += salvage(changed).second ? 0 : 1;
        }
        EXPECT_GT(refused, 100);
    }
}

}  // namespace
}  // namespace mpiprof
