// This host's answer to an errand.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "wrappers/agent/frames.hpp"

namespace mpiprof {

class Answer {
public:
    Answer();

    void say(std::string key, std::vector<std::string> fields = {});
    void complain(const Problem& problem);

    /// `file NAME`, then the contents. Throws an Error where they cannot be read.
    void send_file(const std::filesystem::path& file, std::string name);

private:
    FrameWriter writer_;
};

}  // namespace mpiprof
