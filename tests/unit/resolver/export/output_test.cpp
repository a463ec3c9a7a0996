// Which files `resolve` writes, and which it must never replace.
#include <gtest/gtest.h>

#include "resolver/export/batches.hpp"
#include "resolver/export/output_folder.hpp"
#include "tests/unit/resolver/import/made_files.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view small_callgrind = "# callgrind format\nevents: Ir\nfn=main\n1 10\ntotals: 10\n";

TEST(OutputFolder, ReplacesOnlyWhatItWroteBefore) {
    const ScratchFolder scratch;
    scratch.write("users", "precious");
    OutputFolder{scratch.path()}.write("deep/ours", "first");

    OutputFolder again{scratch.path()};
    EXPECT_THROW(again.claim("users"), Error);
    again.write(again.claim("deep/ours"), "second");
    EXPECT_EQ(file_text(scratch.path() / "deep/ours"), "second");
    EXPECT_EQ(file_text(scratch.path() / "users"), "precious");
}

TEST(OutputFolder, NeverReplacesAnInputEvenThroughALink) {
    const ScratchFolder scratch;
    OutputFolder{scratch.path() / "out"}.write("ours", "first");
    fs::create_symlink("out/ours", scratch.path() / "link");
    OutputFolder again{scratch.path() / "out"};
    again.protect(scratch.path() / "link");
    EXPECT_THROW(again.claim("ours"), Error);
}

TEST(OutputFolder, NumbersEqualNamesAndCreatesNothingEarly) {
    const ScratchFolder scratch;
    OutputFolder output{scratch.path() / "out"};
    for (const char* name : {"a", "a.2", "a.3"}) EXPECT_EQ(output.claim("a"), name);
    EXPECT_FALSE(fs::exists(scratch.path() / "out"));
    EXPECT_THROW(OutputFolder{scratch.write("file", "")}, Error);
}

TEST(OutputFolder, AFailedWriteLeavesNothingAndSecretsStayPrivate) {
    const ScratchFolder scratch;
    scratch.write("sub/taken/file", "");
    OutputFolder output{scratch.path()};
    EXPECT_THROW(output.write("sub/taken", "text"), Error);
    EXPECT_EQ(std::distance(fs::directory_iterator{scratch.path() / "sub"}, {}), 1);
    output.write("stacks", "secret", Readers::owner_only);
    EXPECT_EQ(fs::status(scratch.path() / "stacks").permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Batches, LooseFilesAreSortedByToolAndEqualNamesGetTheirRank) {
    const ScratchFolder scratch;
    std::vector<Problem> warnings;
    const std::vector<Batch> batches = make_batches(
        {scratch.write("a/callgrind.out", small_callgrind), scratch.write("b/callgrind.out", small_callgrind),
         scratch.write("cpu.prof", gperftools_file({1, 1, 0x1000}, ""))},
        warnings);
    std::vector<std::string> names;
    for (const Batch& batch : batches) {
        for (const BatchFile& file : batch.files) names.push_back(batch.tool + ' ' + file.name);
    }
    EXPECT_EQ(batches.size(), 2U);
    EXPECT_EQ(names, (std::vector<std::string>{"callgrind rank0.callgrind.out",
                                               "callgrind rank1.callgrind.out", "pprof cpu.prof"}));
}

TEST(Batches, AnEmptyFileStaysAnInputButIsNotWritten) {
    const ScratchFolder scratch;
    std::vector<Problem> warnings;
    const std::vector<Batch> batches = make_batches(
        {scratch.write("callgrind.out.1", small_callgrind), scratch.write("callgrind.out.2", "")}, warnings);
    ASSERT_EQ(batches.size(), 1U);
    EXPECT_EQ(batches[0].inputs.size(), 2U);
    EXPECT_EQ(batches[0].files.size(), 1U);
}

}  // namespace
}  // namespace mpiprof
