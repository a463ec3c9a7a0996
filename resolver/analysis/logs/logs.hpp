// What memcheck and strace have found, merged over ranks.
#pragma once

#include <map>

#include "resolver/import/kinds.hpp"
#include "resolver/model/profile.hpp"

namespace mpiprof {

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
    bool inside_mpi = false;  ///< it arose in MPI's own start-up, shut-down or threads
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

/// The program's own errors first, then by how often they occur. Nothing unless the input is one run of a
/// tool that looks for them. Adds to `warnings`.
std::optional<std::vector<MemoryError>> find_memory_errors(const Profile& profile, const RankSelection& ranks,
                                                           std::vector<Problem>& warnings);

/// Nothing unless the input is one run of a tool that traces them.
std::optional<std::vector<TracedRank>> find_system_calls(const Profile& profile, const RankSelection& ranks);

}  // namespace mpiprof
