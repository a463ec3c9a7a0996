// The fields of one of perf's samples.
#pragma once

#include <optional>

#include "resolver/import/perf/events.hpp"
#include "resolver/model/unwinder.hpp"

namespace mpiprof::perf {

struct CounterValue {
    std::uint64_t id = 0;
    std::uint64_t count = 0;  ///< since the start
};

/// Where the program's part of a call chain comes from; see deferred_chains.hpp.
enum class UserChain { in_sample, deferred, lost };

/// A branch as the processor has recorded it.
struct Branch {
    RuntimeAddress from{};
    RuntimeAddress to{};
    std::uint64_t flags = 0;
};

/// Its bytes point into the record.
struct Sample {
    CpuMode mode = CpuMode::unknown;
    RuntimeAddress instruction{};
    std::uint32_t pid = UINT32_MAX;
    std::uint32_t tid = UINT32_MAX;
    std::optional<std::uint64_t> time;
    std::uint64_t period = 1;
    std::vector<CounterValue> counters;  ///< where one event samples for its whole group
    Bytes callchain;
    UserChain user_chain = UserChain::in_sample;
    Bytes branch_calls;    ///< a Branch for each, innermost first
    Bytes user_registers;  ///< empty in a kernel thread
    bool is_64_bit = false;
    Bytes user_stack;
};

Sample parse_sample(const Record& record, const Attribute& layout);

/// What an unwinder needs; nothing for a processor other than x86-64 and AArch64.
/// `architecture` may be unknown, as in a file that perf did not finish.
std::optional<StackSnapshot> snapshot_of(const Sample& sample, const Attribute& layout,
                                         Architecture architecture);

}  // namespace mpiprof::perf
