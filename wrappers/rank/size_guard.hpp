// Flushes a recording on a timer, and ends it before it passes --max-size or fills the disk.
#pragma once

#include "wrappers/tools/recording.hpp"

namespace mpiprof {

class SizeGuard {
public:
    SizeGuard(ToolRecording& recording, const ToolContext& context)
        : recording_{recording}, context_{context} {}

    /// Cheap to call often: it touches the file system the less, the more room is left.
    void tick();

    /// Why the recording was ended, if it was.
    const std::optional<Problem>& reason_for_stop() const { return reason_for_stop_; }

private:
    ToolRecording& recording_;
    const ToolContext& context_;
    Deadline next_look_{};
    std::optional<Problem> reason_for_stop_;
};

}  // namespace mpiprof
