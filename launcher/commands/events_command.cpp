// mpiprof events
#include <unistd.h>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/doctor/events.hpp"
#include "wrappers/counters/event.hpp"

namespace mpiprof {
namespace {

int run_events(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    const std::vector<std::string>& specs = options.operands();
    if (specs.size() > 1 || (!specs.empty() && event_list_pieces(specs.front()).size() > 1))
        throw usage_error("events explains one event at a time", "give one SPEC, or none to list all events");
    const bool as_json = wants_json(options);
    const auto pmu = options.value("pmu");
    const TextStyle style = text_style(STDOUT_FILENO);
    if (specs.empty()) {
        const EventListing listing = list_events(pmu);
        write_output(as_json ? listing_json(listing)
                             : listing_text(listing, options.has("all") || pmu, style));
    } else {
        const EventExplanation explanation = explain_event(specs.front(), pmu);
        write_output(as_json ? explanation_json(explanation) : explanation_text(explanation, style));
    }
    return 0;
}

}  // namespace

Command events_command() {
    return {
        .summary = "list the events that this host can count, or explain one",
        .usage = {"mpiprof events [OPTIONS] [SPEC]"},
        .description =
            "Without SPEC, lists the events that you can count on this host. With SPEC, explains what that event "
            "counts, and what each bit of its unit mask selects.\n\n"
            "SPEC is written as for -e: a name that perf knows (cycles:u, r01c2, msr/tsc/), libpfm4's "
            "NAME:MASK:MASK, or OProfile's NAME:count:unitmask.",
        .groups = {{"Options",
                    {{"pmu", "NAME",
                      "show the events of another CPU, given by its name in libpfm4, such as skx"},
                     {"all", "", "also list the events that cannot be counted here"},
                     text_or_json_option()}}},
        .examples = {{"List what a compute node can count", "srun -n 1 mpiprof events"},
                     {"List the events of another CPU", "mpiprof events --pmu=icx"},
                     {"Explain a unit mask from an old script",
                      "mpiprof events BSQ_CACHE_REFERENCE:6000:0x10f --pmu netburst"}},
        .run = run_events};
}

}  // namespace mpiprof
