// What the tools that make no profile have found, merged over ranks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "resolver/model/counts.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/ranges.hpp"

namespace mpiprof {

/// As valgrind named it when the job ran.
struct NamedFrame {
    std::string function;  ///< empty where it had no name
    std::string module;
    std::string file;
    std::uint32_t line = 0;

    auto operator<=>(const NamedFrame&) const = default;
};

/// The errors of one kind at one stack.
struct MemoryError {
    std::string kind;  ///< memcheck's: "InvalidRead", "Leak_DefinitelyLost"
    std::string what;  ///< this and the origin are as the first rank saw them
    std::vector<NamedFrame> frames;
    std::string origin;  ///< "Address 0x4a5 is 0 bytes after a block of size 40 alloc'd"
    std::vector<NamedFrame> origin_frames;
    std::uint64_t count = 0;
    std::uint64_t leaked_bytes = 0;
    std::vector<RankNumber> ranks;
    bool inside_mpi =
        false;  ///< it arose in MPI's start-up, shut-down or own threads: not the program's to fix
};

struct CallTally {
    std::uint64_t calls = 0;
    std::uint64_t errors = 0;
    std::int64_t wall_ns = 0;
};

struct TracedRank {
    RankNumber rank = 0;
    std::map<std::string, CallTally> calls;  ///< by the system call's name
    std::string fatal_signal;                ///< where a crash ended it
    std::vector<std::string> last_calls;     ///< of the thread that crashed, oldest first
};

/// Each is set where its tool ran.
struct ToolResults {
    std::optional<std::vector<MemoryError>> memory_errors;  ///< the program's first, then by how often
    std::optional<std::vector<TracedRank>> traces;
    std::optional<Counts> counts;  ///< also under other tools, with --repeat
    std::vector<Problem> warnings;
};

}  // namespace mpiprof
