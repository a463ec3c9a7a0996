// The lines of measured.txt that hold a rank's samples: a tree of calls, the time that each thread spent
// below each call, and the same once more for each slice of the run.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wrappers/rundir/code_place.hpp"
#include "wrappers/rundir/record.hpp"

namespace mpiprof {

/// What a thread did when it was sampled. All but the first say what it was blocked on.
enum class ThreadState : std::uint8_t { running, file, sleep, lock, child, other };

struct CodeModule {
    std::string path;       ///< as the kernel or the loader names it; empty for generated code
    std::string build_id;   ///< empty where it is not known
    std::uint32_t pid = 0;  ///< only for generated code, whose offsets are addresses in that process

    auto operator<=>(const CodeModule&) const = default;
};

/// The ids are those of the host, except for a further thread in a pid namespace.
struct SampledThread {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::string name;
};

/// A call, and through its caller the whole path to it. A caller has a lower number than its callees.
struct PathCall {
    std::uint32_t caller = 0;
    CodePlace place = 0;
};

/// The time that a thread spent at one place, which was reached by one path.
struct PathCost {
    std::uint16_t thread = 0;
    ThreadState state = ThreadState::running;
    std::uint32_t caller = 0;
    CodePlace function = 0;  ///< the entry of the function around `place`; it is not saved
    CodePlace place = 0;
    std::int64_t ns = 0;
    std::int64_t samples = 0;
};
using PathCosts = std::vector<PathCost>;

struct PathProfile {
    std::vector<SampledThread> threads{1};  ///< the first stands for all that are not told apart
    std::uint16_t main_thread = 0;
    std::vector<PathCall> calls{1};  ///< the first is no call, but the root
    PathCosts costs;                 ///< of the whole run
};

/// The same time as PathProfile::costs, with less detail in the code.
struct PathSlices {
    std::int64_t start_ns = 0;  ///< since the epoch
    std::int64_t slice_ns = 0;
    std::vector<PathCosts> costs;
};

void add_code_modules(Record& measured, const std::vector<CodeModule>& modules);
std::vector<CodeModule> parse_code_modules(const Record& measured);

/// Costs take the least room where they are sorted, and where most samples stand for `period_ns`.
void add_call_paths(Record& measured, const PathProfile& profile, const PathSlices& slices,
                    std::int64_t period_ns);

/// Nothing for damaged lines. A record without such lines has no costs.
std::optional<PathProfile> parse_call_paths(const Record& measured);

/// Only a view of a part of the run needs to read these.
std::optional<PathSlices> parse_path_slices(const Record& measured, const PathProfile& profile);

}  // namespace mpiprof
