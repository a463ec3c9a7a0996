#include "wrappers/tools/sample_parts.hpp"

#include <gtest/gtest.h>

#include <cstring>

namespace mpiprof {
namespace {

std::string maps_with(const std::string& plugin) {
    return "1000-2000 r-xp 0 0:0 1 /app\n2000-3000 rw-p 0 0:0 1 /data\n5000-6000 r-xp 0 0:0 2 " + plugin +
           "\n";
}

bool mentions(const std::string& file, std::string_view text) {
    return file.find(text) != std::string::npos;
}

std::uint64_t first_count(const std::string& file) {
    std::uint64_t count = 0;
    std::memcpy(&count, &file.at(5 * sizeof count), sizeof count);
    return count;
}

TEST(SampleParts, LibrariesThatTakeTurnsAtOneAddressGetOnePartEach) {
    SampleParts parts;
    for (std::uint64_t changes = 1; changes <= 101; ++changes) {
        parts.add_mappings(changes, maps_with(changes % 2 == 1 ? "/first" : "/other"));
        EXPECT_TRUE(parts.add_sample(changes, {0x5100, 0x1100}));
    }
    const std::vector<std::string> files = parts.take_files(1'000'000);
    ASSERT_EQ(files.size(), 2U);
    EXPECT_TRUE(files[0].ends_with("/first\nunloads=0\n"));
    EXPECT_TRUE(files[1].ends_with("/other\nunloads=0\n"));
    EXPECT_EQ(first_count(files[0]), 51U);
    EXPECT_EQ(first_count(files[1]), 50U);
    EXPECT_TRUE(parts.take_files(1'000'000).empty());
}

TEST(SampleParts, AnUnloadThatNoSampleTouchedCostsNoPart) {
    SampleParts parts;
    parts.add_mappings(1, maps_with("/first"));
    parts.add_sample(1, {0x1100});
    parts.add_mappings(3, maps_with("/other"));
    parts.add_sample(3, {0x5100});
    const std::vector<std::string> files = parts.take_files(1'000'000);
    ASSERT_EQ(files.size(), 1U);
    EXPECT_TRUE(mentions(files[0], "/app") && mentions(files[0], "/other"));
    EXPECT_FALSE(mentions(files[0], "/first") || mentions(files[0], "/data"));
}

TEST(SampleParts, ALateSampleKeepsTheLibraryOfItsOwnTime) {
    SampleParts parts;
    parts.add_mappings(1, maps_with("/first"));
    parts.add_mappings(3, maps_with("/other"));
    parts.add_sample(1, {0x5100});
    EXPECT_TRUE(parts.take_files(1'000'000).at(0).ends_with("/first\nunloads=0\n"));
}

TEST(SampleParts, ASampleOfAnUnknownTimeIsNotSaidToBeCertain) {
    for (const std::uint64_t changes : {0U, 2U}) {
        SampleParts parts;
        parts.add_mappings(0, maps_with("/first"));
        parts.add_sample(changes, {0x5100});
        EXPECT_TRUE(parts.take_files(1'000'000).at(0).ends_with("/first\n"));
    }
}

TEST(SampleParts, CodeThatTheLoaderDidNotMapIsAskedForAndAdded) {
    SampleParts parts;
    parts.add_mappings(1, maps_with("/first"));
    EXPECT_FALSE(parts.add_sample(1, {0x7100}));
    parts.add_mappings(1, maps_with("/first") + "7000-8000 rwxp 0 0:0 3 /compiled\n");
    EXPECT_TRUE(parts.take_files(1'000'000).at(0).ends_with("/compiled\nunloads=0\n"));
}

}  // namespace
}  // namespace mpiprof
