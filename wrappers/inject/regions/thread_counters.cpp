#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "wrappers/counters/open_event.hpp"
#include "wrappers/inject/regions/region_stack.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/rundir/counter_code.hpp"

namespace mpiprof {
namespace {

/// The low numbers stay the program's: it gets the descriptors that it would without mpiprof.
int moved_out_of_the_way(int descriptor) {
    if (descriptor < 0) return descriptor;
    const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, std::min(sysconf(_SC_OPEN_MAX) / 2, 4096L));
    const int error = errno;
    close(descriptor);
    errno = error;
    return moved;
}

}  // namespace

void ThreadCounters::open(RegionBlock& block) {
    block_ = &block;
    lost_events_ = 0;
    descriptors_.fill(-1);
    for (std::size_t i = 0; i < block.event_count; ++i) {
        const RegionEvent& event = block.events[i];
        if (event.source != CountSource::perf_event) continue;
        perf_event_attr attributes = counting_attributes(event.code);
        attributes.read_format |= PERF_FORMAT_GROUP;
        if (event.leader == i || descriptors_[event.leader] >= 0)
            descriptors_[i] = moved_out_of_the_way(open_event(attributes, 0, descriptors_[event.leader]));
        if (descriptors_[i] < 0) lose(i, errno);
    }
    for (std::size_t i = 0; i < block.event_count; ++i) {
        if (descriptors_[i] >= 0 && block.events[i].leader == i)
            ioctl(descriptors_[i], PERF_EVENT_IOC_ENABLE, 0);
    }
}

void ThreadCounters::close() {
    for (int& descriptor : descriptors_) {
        if (descriptor >= 0) ::close(descriptor);
        descriptor = -1;
    }
}

void ThreadCounters::read(Readings& readings) {
    Usage usage;
    bool has_usage = false;
    for (std::size_t i = 0; i < block_->event_count; ++i) {
        switch (const CountSource source = block_->events[i].source) {
            case CountSource::none: break;
            case CountSource::wall_clock:
                readings[i].value = static_cast<std::uint64_t>(quick_clock_ns(CLOCK_MONOTONIC));
                break;
            case CountSource::cpu_time:
                readings[i].value = static_cast<std::uint64_t>(clock_ns(CLOCK_THREAD_CPUTIME_ID));
                break;
            case CountSource::perf_event:
                if (block_->events[i].leader == i && descriptors_[i] >= 0) read_group(i, readings);
                break;
            default:
                if (!has_usage) usage = Usage::of(RUSAGE_THREAD);
                has_usage = true;
                readings[i].value = static_cast<std::uint64_t>(usage.count(source));
        }
    }
}

void ThreadCounters::read_group(std::size_t leader, Readings& readings) {
    struct {
        std::uint64_t members;
        std::uint64_t enabled_ns;
        std::uint64_t running_ns;
        std::array<std::uint64_t, most_counted_events> values;
    } group;
    if (::read(descriptors_[leader], &group, sizeof group) <= 0) group.members = 0;
    std::size_t member = 0;
    for (std::size_t i = leader; i < block_->event_count; ++i) {
        if (block_->events[i].leader != leader || descriptors_[i] < 0) continue;
        if (member < group.members) {
            readings[i] = {group.values[member++], group.enabled_ns, group.running_ns};
        } else {
            descriptors_[i] = -1;  // the program has closed it, and may use the number again
            lose(i, EBADF);
        }
    }
}

void ThreadCounters::lose(std::size_t event, int error) {
    lost_events_ |= std::uint64_t{1} << event;
    block_->counter_error = error;
}

}  // namespace mpiprof
