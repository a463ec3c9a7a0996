// How hosts answer mpiprof through nothing but the launcher's standard error.
//
// Launchers forward output in blocks, and mix the blocks of different ranks without regard to lines. So an
// answer is cut into lines of one size, which divides every block size, and goes to standard error, which is
// a pipe under every launcher: no block then ends inside a line. Each line names its speaker, and has a
// checksum over all that the speaker has said so far, so a line that is lost, moved or damaged shows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "wrappers/rundir/record.hpp"

namespace mpiprof {

inline constexpr std::size_t frame_size = 512;

using SpeakerId = std::uint64_t;

class FrameWriter {
public:
    explicit FrameWriter(SpeakerId speaker) : speaker_{speaker}, checksum_{speaker} {}

    /// The frames that carry this message.
    std::string frames(const RecordLine& message);

private:
    SpeakerId speaker_;
    std::uint64_t checksum_;
};

class FrameReader {
public:
    struct Heard {
        SpeakerId speaker = 0;
        std::vector<RecordLine> messages;  ///< those that this frame completes
    };

    /// Nothing for a line that is no frame. After a bad frame, nothing more is believed of its speaker.
    std::optional<Heard> read(std::string_view line);

    bool saw_damage() const { return saw_damage_; }

private:
    struct Stream {
        std::uint64_t checksum = 0;
        std::string unfinished;
    };
    std::unordered_map<SpeakerId, Stream> streams_;
    bool saw_damage_ = false;
};

}  // namespace mpiprof
