#include "resolver/bytes/decompress.hpp"

#include <gtest/gtest.h>

#include <cstdio>
#include <random>

namespace mpiprof {
namespace {

std::string output_of(const std::string& command) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe{popen(command.c_str(), "r"), pclose};
    std::string text;
    for (int byte = 0; (byte = std::fgetc(pipe.get())) != EOF;) text += static_cast<char>(byte);
    return text;
}

class Packer : public testing::TestWithParam<const char*> {
protected:
    void SetUp() override {
        if (packed.empty()) GTEST_SKIP() << GetParam() << " is not installed";
        compression = compression_of(bytes_of(packed)).value();
    }

    const std::string plain = output_of("seq 60000");
    const std::string packed = output_of(std::string{"seq 60000 | "} + GetParam() + " -1");
    Compression compression{};
};

TEST_P(Packer, StreamsThatFollowEachOtherReadAsOne) {
    const Unpacked unpacked = decompress(compression, bytes_of(packed + packed));
    EXPECT_TRUE(unpacked.complete);
    EXPECT_TRUE(as_text(unpacked.bytes) == plain + plain);
}

TEST_P(Packer, CutDataGivesItsStart) {
    const Unpacked unpacked = decompress(compression, bytes_of(packed).first(packed.size() * 3 / 4));
    EXPECT_FALSE(unpacked.complete);
    EXPECT_FALSE(unpacked.bytes.empty());
    EXPECT_TRUE(plain.starts_with(as_text(unpacked.bytes)));
}

TEST_P(Packer, StopsAtTheLimit) {
    EXPECT_THROW(decompress(compression, bytes_of(packed), plain.size() - 1), UnpackedTooLarge);
    EXPECT_TRUE(decompress(compression, bytes_of(packed), plain.size()).complete);
}

TEST_P(Packer, DamageIsNoticed) {
    std::mt19937 random{1};
    for (int trial = 0; trial < 20; ++trial) {
        std::string damaged = packed;
        damaged[random() % damaged.size()] ^= 0x55;
        const Unpacked unpacked = decompress(compression, bytes_of(damaged));
        EXPECT_TRUE(!unpacked.complete || as_text(unpacked.bytes) == plain) << trial;
    }
}

INSTANTIATE_TEST_SUITE_P(Each, Packer, testing::Values("gzip", "zstd", "xz"));

}  // namespace
}  // namespace mpiprof
