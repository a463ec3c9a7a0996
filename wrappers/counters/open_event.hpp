// perf_event_open, for mpiprof-rank and for the code inside the program.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {

inline constexpr int no_group = -1;

/// For counting, with the times that scaling needs.
inline perf_event_attr counting_attributes(const CounterCode& code) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = code.type;
    attributes.config = code.config;
    attributes.config1 = code.config1;
    attributes.config2 = code.config2;
    attributes.exclude_user = code.exclude_user;
    attributes.exclude_kernel = code.exclude_kernel;
    attributes.exclude_hv = code.exclude_user || code.exclude_kernel;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return attributes;
}

/// A descriptor, or -1 with errno set. Thread 0 is the calling one. A group's leader starts disabled.
inline int open_event(perf_event_attr attributes, pid_t thread, int group) {
    constexpr int any_cpu = -1;
    attributes.disabled = group == no_group;
    return static_cast<int>(
        syscall(SYS_perf_event_open, &attributes, thread, any_cpu, group, PERF_FLAG_FD_CLOEXEC));
}

}  // namespace mpiprof
