// What the control groups of this process allow it, in both versions of the kernel's interface. Batch systems
// and containers set these limits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace mpiprof {

/// The tightest limit of the group and of those around it; nothing where there is none.
std::optional<std::int64_t> cgroup_memory_limit();

/// The same for CPU time, in thousandths of a core.
std::optional<std::int64_t> cgroup_cpu_quota();

/// A file in which the number after "oom_kill " counts the processes that were killed for lack of memory: the
/// group's own, or else the host's.
std::filesystem::path oom_counter_file();

}  // namespace mpiprof
