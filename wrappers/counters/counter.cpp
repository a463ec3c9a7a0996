#include "wrappers/counters/counter.hpp"

#include <sys/ioctl.h>

#include <map>

#include "wrappers/counters/event.hpp"
#include "wrappers/counters/open_event.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

bool is_refusal(int error) {
    return error == EACCES || error == EPERM;
}

std::string paranoia_setting() {
    const std::string text = file_text("/proc/sys/kernel/perf_event_paranoid");
    return "kernel.perf_event_paranoid is " + text.substr(0, text.find('\n'));
}

Problem kernel_mode_forbidden() {
    return {.what = "this user may count in user mode only",
            .cause = paranoia_setting(),
            .remedy = "ask an administrator to run: sysctl kernel.perf_event_paranoid=1"};
}

Problem explain_open_failure(const CounterCode& code, int error) {
    const bool is_of_cpu =
        code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE || code.type == PERF_TYPE_RAW;
    if (is_of_cpu && !has_hardware_counters()) {
        return {
            .what = "the kernel offers no hardware counters, as in most virtual machines",
            .remedy = "use a host that has them, or simulate instructions and misses with --tool=cachegrind"};
    }
    if (is_refusal(error) || error == ENOSYS) {
        return {.what = "the kernel does not allow this user to use counters",
                .cause =
                    paranoia_setting() + ": above 2 it forbids them, and so can a container's seccomp filter",
                .remedy = "ask an administrator to run: sysctl kernel.perf_event_paranoid=1"};
    }
    if (error == EMFILE || error == ENFILE)
        return {.what = "no file descriptor is left", .remedy = "count fewer events, or raise ulimit -n"};
    return {.what = "the kernel cannot count that for a process on this CPU",
            .cause = "perf_event_open: " + system_message(error),
            .remedy = "`mpiprof events`, run on that host, lists what it can count"};
}

bool happens_in_kernel(const CounterCode& code) {
    const GenericEvent* const generic = find_generic_event(code);
    return code.type == PERF_TYPE_TRACEPOINT || (generic != nullptr && generic->happens_in_kernel);
}

class CounterOpener {
public:
    CounterOpener(pid_t process, CountFrom start) : process_{process}, start_{start} {}

    /// Where the group has no room for it, it leads one of its own.
    Counter open(const Event& event, std::size_t place, const Counter* leader) const {
        Counter counter{.name = event.name, .code = event.code, .leader = place};
        if (leader != nullptr && !open_in(counter, leader->descriptor.get())) {
            counter.leader = leader->leader;
        } else if (const auto obstacle = open_in(counter, no_group)) {
            const GenericEvent* const generic = find_generic_event(event.code);
            const bool wants_both_modes = !event.code.exclude_user && !event.code.exclude_kernel;
            if (generic != nullptr && wants_both_modes) counter.source = generic->stand_in;
            if (counter.source == CountSource::none) counter.obstacle = *obstacle;
        }
        return counter;
    }

private:
    /// Returns what hindered it.
    std::optional<Problem> open_in(Counter& counter, int group) const {
        CounterCode code = counter.code;
        int descriptor = open_code(code, group);
        if (descriptor < 0 && is_refusal(errno) && !code.exclude_kernel) {
            const bool has_user_part = !code.exclude_user && !happens_in_kernel(code);
            code.exclude_kernel = true;
            descriptor = open_code(code, group);
            if (descriptor >= 0 && !has_user_part) {
                close(descriptor);
                return kernel_mode_forbidden();
            }
            // Such a PMU cannot tell the modes apart.
            if (descriptor < 0 && errno == EINVAL && code.type >= PERF_TYPE_MAX)
                return kernel_mode_forbidden();
        }
        if (descriptor < 0) return explain_open_failure(code, errno);
        counter.user_only = code != counter.code && !is_clock_event(code);
        counter.code = code;
        counter.source = CountSource::perf_event;
        counter.descriptor = OwnedDescriptor{descriptor};
        return std::nullopt;
    }

    int open_code(const CounterCode& code, int group) const {
        perf_event_attr attributes = counting_attributes(code);
        attributes.inherit = true;
        attributes.enable_on_exec = start_ == CountFrom::exec && group == no_group;
        return open_event(attributes, process_, group);
    }

    pid_t process_;
    CountFrom start_;
};

}  // namespace

std::optional<CounterReading> Counter::read() const {
    CounterReading reading;
    if (::read(descriptor.get(), &reading, sizeof reading) != sizeof reading) return std::nullopt;
    return reading;
}

std::vector<Counter> open_counters(const CountPlan& plan, pid_t process, CountFrom start) {
    const CounterOpener opener{process, start};
    std::vector<Counter> counters;
    std::map<std::size_t, std::size_t> leader_of_group;
    for (std::size_t i = 0; i < plan.events.size(); ++i) {
        const auto leader = leader_of_group.find(plan.groups[i]);
        counters.push_back(opener.open(
            plan.events[i], i, leader != leader_of_group.end() ? &counters[leader->second] : nullptr));
        if (counters[i].source == CountSource::perf_event) leader_of_group.try_emplace(plan.groups[i], i);
    }
    return counters;
}

void enable_counters(std::span<const Counter> counters, bool enabled) {
    for (std::size_t i = 0; i < counters.size(); ++i) {
        if (counters[i].source == CountSource::perf_event && counters[i].leader == i)
            ioctl(counters[i].descriptor.get(), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

Counter try_counter(const Event& event) {
    return CounterOpener{0, CountFrom::request}.open(event, 0, nullptr);
}

}  // namespace mpiprof
