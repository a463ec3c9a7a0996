// What differs between the kernels that clusters run.
#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

namespace mpiprof {

/// The first two numbers of the running kernel's release.
std::pair<int, int> kernel_version();

/// Whether a timer on CPU time sends its signal only when the thread leaves the kernel. Older kernels send it
/// from the tick, also in the middle of a system call, which then fails with EINTR or ends early.
///
/// `release` and `machine` are as uname tells them. Distributions add this to old releases, so the kernel's
/// configuration under `root` counts too.
bool defers_cpu_timers(std::string_view release, std::string_view machine, const std::filesystem::path& root);

/// Of the running kernel.
bool defers_cpu_timers();

}  // namespace mpiprof
