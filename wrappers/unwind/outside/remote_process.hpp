// Another process's memory and code, read through /proc.
#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "wrappers/system/descriptor.hpp"
#include "wrappers/unwind/frame_walk.hpp"

namespace mpiprof {

/// Whether a call has led to a certain function.
enum class CallVerdict { impossible, possible, proven };

/// A frame that lies far above the stack pointer.
struct FarFrame {
    Word record = 0;  ///< where it was last found
    unsigned failures = 0;
};

/// What frame_search.cpp remembers between walks.
struct SearchNotes {
    std::map<std::pair<Word, Word>, CallVerdict> calls;  ///< by return address and function
    std::map<Word, FarFrame> far_frames;                 ///< by instruction
};

class RemoteProcess final : public WalkedProcess {
public:
    RemoteProcess() : WalkedProcess{0, {}} {}

    /// Forgets all memory that was read, and copies the top of a stack. `folder` is the thread's in /proc.
    /// False where that cannot be read.
    bool begin_walk(const std::string& folder, Word stack_pointer);

    const LoadedCode* code_at(Word address) override;
    FrameStop stop_at(Word address, Arrival arrival) override;
    std::optional<FrameDescription> description_at(Word address) override;

    /// By the last list of mappings. It spares a search of the stack a read for each word.
    bool is_executable(Word address) const;

    SearchNotes notes;  ///< forgotten when the code changes

private:
    struct Library {
        LoadedCode code;
        std::uint64_t fingerprint = 0;
        bool is_loader = false;
        std::uint64_t checked_in_walk = 0;
        std::unordered_map<Word, FrameStop> stops;  ///< by twice the address, plus 1 for a return address
        std::optional<std::map<Word, Word>> index;  ///< where it has no search table
    };

    /// An executable one. Generated code has no header.
    struct Mapping {
        Word begin = 0;
        Word header = 0;
        bool is_loader = false;
    };

    struct Piece {
        Word start = 0;
        std::vector<std::byte> bytes;
    };

    Bytes fetch(Word address, std::size_t size) const override;
    bool is_loader(const LoadedCode& code) const override;

    Bytes copy(Word address, std::size_t size) const;
    void read_mappings();
    const Mapping* mapping_at(Word address) const;
    Library* library_at(Word address);
    Library* checked_library(const Mapping& mapping);

    std::string folder_;
    OwnedDescriptor memory_;
    std::uint64_t walks_ = 0;
    std::uint64_t mappings_read_in_walk_ = 0;
    std::map<Word, Mapping> mappings_;   ///< by their end
    std::map<Word, Library> libraries_;  ///< by their header
    mutable std::list<Piece> pieces_;    ///< the newest first
};

}  // namespace mpiprof
