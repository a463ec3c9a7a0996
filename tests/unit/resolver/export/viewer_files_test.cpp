// The files that `resolve` makes for the profilers' own viewers.
#include "resolver/export/viewer_files.hpp"

#include <gtest/gtest.h>
#include <zstd.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "resolver/export/perf_repack.hpp"
#include "tests/unit/resolver/import/made_files.hpp"

namespace mpiprof {
namespace {

/// Code at 0x100 calls code at 0x200, in a library for which callgrind had no names.
constexpr std::string_view unnamed_callgrind = R"(# callgrind format
creator: callgrind-3.19.0
positions: instr
events: Ir
ob=/lib/a.so
fl=???
fn=0x0000000000000100
0x100 5
+4 7
cfn=0x0000000000000200'2
calls=3 0x200
0x108 30
fn=0x0000000000000200'2
0x200 30
totals: 42
)";

/// Names what lies below 0x200 `outer`, and the rest `inner`. The line is the address's last byte plus one.
ResolvedProfile named_profile(std::string_view text, NamedBy named_by) {
    ResolvedProfile resolved{.profile = import_bytes(text)};
    Symbols& symbols = resolved.symbols;
    symbols.modules = Table<Module, ModuleSources>{resolved.profile.modules.size(), {.verified = true}};
    const SourceFileId file = symbols.files.add({"a.c"});
    const ModuleId module = resolved.profile.locations.begin()->module;
    const FunctionId outer =
        symbols.functions.add({.name = "outer", .module = module, .file = file, .named_by = named_by});
    const FunctionId inner =
        symbols.functions.add({.name = "inner", .module = module, .file = file, .named_by = named_by});
    for (const Location& location : resolved.profile.locations) {
        const auto address = static_cast<std::uint32_t>(value(std::get<ElfAddress>(location.position)));
        ResolvedLocation named;
        named.frames.push_back({address < 0x200 ? outer : inner, file, address % 256 + 1});
        symbols.locations.add(named);
    }
    return resolved;
}

RewrittenCallgrind rewritten(std::string_view text, NamedBy named_by = NamedBy::debuginfo) {
    return rewrite_callgrind(text, named_profile(text, named_by), RankId{0});
}

TEST(CallgrindRewrite, NamesAndLinesAreAddedAndCostsAndCallsStay) {
    const RewrittenCallgrind result = rewritten(unnamed_callgrind);
    EXPECT_TRUE(result.has_addresses);
    EXPECT_EQ(result.text, R"(# callgrind format
creator: callgrind-3.19.0
positions: instr line
events: Ir
ob=(1) /lib/a.so
fl=(1) a.c
fn=(1) outer
0x100 1 5
0x104 5 7
cfi=(1)
cfn=(2) inner'2
calls=3 0x200 1
0x108 9 30
fl=(1)
fn=(2)
0x200 1 30
totals: 42
)");
}

TEST(CallgrindRewrite, AGuessedNameIsMarkedAndTheFilesOwnNameIsKept) {
    EXPECT_NE(rewritten(unnamed_callgrind, NamedBy::code_match).text.find("outer [code-match]"),
              std::string::npos);
    EXPECT_EQ(rewritten(unnamed_callgrind, NamedBy::profile).text.find("outer"), std::string::npos);
}

TEST(CallgrindRewrite, ACostThatWasCutOffIsLeftOut) {
    const std::string_view cut = unnamed_callgrind.substr(0, unnamed_callgrind.rfind("0\ntotals"));
    EXPECT_TRUE(rewritten(cut).text.ends_with("0x108 9 30\n"));
}

Bytes bytes_of(std::string_view text) {
    return std::as_bytes(std::span{text});
}

TEST(ElfCopy, GetsTheGivenSymbolsAndBuildIdAndKeepsItsCode) {
    const auto original = ElfFile::open("/bin/sh");
    const ElfAddress code = original->section(".text")->address;
    const AddressRange range{code, ElfAddress{value(code) + 16}};
    const std::vector<NamedRange> functions{{range, "first"},
                                            {{ElfAddress{0}, ElfAddress{1}}, "not in code"}};
    const std::string image = changed_copy(*original, {functions, "0123456789abcdef", original->segments()});

    const auto copy = ElfFile::from_memory({bytes_of(image).begin(), bytes_of(image).end()}, "copy");
    std::vector<ElfSymbol> symbols = copy->symbols();
    std::erase_if(symbols, [](const ElfSymbol& symbol) { return symbol.name.empty(); });
    ASSERT_EQ(symbols.size(), 1U);
    EXPECT_EQ(symbols[0].name, "first");
    EXPECT_EQ(symbols[0].address, code);
    EXPECT_EQ(symbols[0].size, 16U);
    EXPECT_EQ(hex_digits(copy->contents(*copy->section(".note.gnu.build-id")).last(8)), "0123456789abcdef");
    EXPECT_TRUE(std::ranges::equal(copy->bytes_at(range), original->bytes_at(range)));
}

/// A perf.data whose samples hardly compress, stored in records of `record_size` as by `perf record -z`.
std::string compressed_perf_data(std::size_t record_size) {
    constexpr std::uint32_t compressed_record = 81;
    PerfPipe records;
    records.bytes.clear();
    records.map(1, 1, 0x1000, 0x1000, 0, "/lib/a.so");
    std::mt19937_64 random{1};
    for (std::uint64_t time = 2; time < 102; ++time) {
        std::vector<std::uint64_t> noise(256);
        std::generate(noise.begin(), noise.end(), std::ref(random));
        records.sample(time, 1, 0x1010, {}, PerfPipe::in_user, noise);
    }
    std::string packed(ZSTD_compressBound(records.bytes.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), records.bytes.data(), records.bytes.size(), 1));
    PerfPipe file;
    for (std::size_t start = 0; start < packed.size(); start += record_size)
        file.record(compressed_record, 0, packed.substr(start, record_size));
    return file.bytes;
}

TEST(PerfRepack, FullRecordsAreSplitAndEverySampleStays) {
    const std::string original = compressed_perf_data(65'520);
    ASSERT_TRUE(perf_may_refuse(bytes_of(original)));
    std::ostringstream output;
    EXPECT_TRUE(repack_perf_data(bytes_of(original), output));
    const std::string repacked = output.str();
    EXPECT_FALSE(perf_may_refuse(bytes_of(repacked)));
    EXPECT_EQ(stack_costs(import_bytes(repacked)), (StackCosts{{"/lib/a.so+0x10", 100}}));
}

TEST(PerfRepack, OtherFilesAreLeftAloneAndDamageIsReported) {
    EXPECT_FALSE(perf_may_refuse(bytes_of(compressed_perf_data(30'000))));
    EXPECT_FALSE(perf_may_refuse(bytes_of(unnamed_callgrind)));
    std::ostringstream output;
    EXPECT_FALSE(repack_perf_data(bytes_of(compressed_perf_data(65'520).substr(0, 100'000)), output));
}

}  // namespace
}  // namespace mpiprof
