// Receives the files that one host sends. They stay in a folder of their own until they are whole.
#pragma once

#include <filesystem>

#include "wrappers/agent/frames.hpp"
#include "wrappers/system/descriptor.hpp"

namespace mpiprof {

/// Every method throws an Error where the files cannot be written.
class Inbox {
public:
    Inbox(const std::filesystem::path& run, SpeakerId speaker);
    Inbox(const Inbox&) = delete;
    Inbox& operator=(const Inbox&) = delete;
    ~Inbox();

    /// Takes `file` and `data` messages, and returns false for any other.
    bool receive(const RecordLine& message);

    /// Sees the files received so far onto the disk, and returns their folder.
    const std::filesystem::path& finish();

    /// Moves one of the files, or their folder, to its place. False where the place is taken.
    bool deliver(const std::filesystem::path& received, const std::filesystem::path& place) const;

private:
    void open_file(const std::filesystem::path& name);
    void close_file();
    Error write_error(int error) const;

    std::filesystem::path folder_;
    OwnedDescriptor file_;
};

}  // namespace mpiprof
