#include "wrappers/agent/protocol.hpp"

#include <gtest/gtest.h>

#include <map>

namespace mpiprof {
namespace {

using Lines = std::vector<std::string>;

std::string every_byte(std::size_t size) {
    std::string bytes;
    for (std::size_t i = 0; i < size; ++i) bytes += static_cast<char>(i * 7);
    return bytes;
}

Lines lines_of(SenderId sender, const std::string& bytes) {
    const std::string frames = FrameWriter{sender}.frames({"data", {bytes}});
    Lines lines;
    for (std::size_t start = 0; start < frames.size(); start += frame_size) {
        EXPECT_EQ(frames.find('\n', start), start + frame_size - 1);
        lines.push_back(frames.substr(start, frame_size - 1));
    }
    return lines;
}

std::map<SenderId, std::string> received_by(FrameReader& reader, const Lines& lines) {
    std::map<SenderId, std::string> all;
    for (const std::string& line : lines) {
        const FrameReader::Frame frame = reader.read(line).value_or(FrameReader::Frame{});
        for (const RecordLine& message : frame.messages) all[frame.sender] += message.text(0);
    }
    return all;
}

TEST(Frames, SendersAreToldApartAmongLabelsAndNoise) {
    const std::string bytes = every_byte(5000);
    const Lines first = lines_of(1, bytes);
    const Lines second = lines_of(UINT64_MAX, bytes);
    Lines mixed;
    for (std::size_t i = 0; i < first.size(); ++i)
        mixed.insert(mixed.end(), {first[i], "motd", "[1] " + second[i]});
    FrameReader reader;
    EXPECT_EQ(received_by(reader, mixed), (std::map<SenderId, std::string>{{1, bytes}, {UINT64_MAX, bytes}}));
    EXPECT_FALSE(reader.saw_damage());
}

TEST(Frames, NothingIsBelievedAfterALostMovedCutOrChangedFrame) {
    std::vector<Lines> cases(4, lines_of(1, every_byte(5000)));
    cases[0].erase(cases[0].begin() + 2);
    std::swap(cases[1][2], cases[1][3]);
    cases[2][2].resize(100);
    cases[3][2][100] ^= 1;
    for (const Lines& lines : cases) {
        FrameReader reader;
        EXPECT_TRUE(received_by(reader, lines).empty());
        EXPECT_TRUE(reader.saw_damage());
    }
}

}  // namespace
}  // namespace mpiprof
