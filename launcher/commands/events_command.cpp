// mpiprof events
#include <unistd.h>

#include "launcher/cli/terminal.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/doctor/event_output.hpp"
#include "wrappers/counters/event_list.hpp"

namespace mpiprof {
namespace {

int run_events(const Command& self, Arguments arguments) {
    const Options options{self.groups, arguments};
    const std::vector<std::string>& specs = options.operands();
    if (specs.size() > 1 || (!specs.empty() && event_list_pieces(specs.front()).size() > 1))
        throw usage_error("events explains one event at a time", "give one SPEC, or none for the list");
    const bool as_json = options.choice("format", {"text", "json"}) == "json";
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
            "Without SPEC, tries each event as this user, and lists those that can be counted. With one, tells what "
            "it counts and what each bit of its unit mask selects.\n\n"
            "A SPEC is what -e takes: one of perf's names (cycles:u, r01c2, msr/tsc/), libpfm4's NAME:MASK:MASK, or "
            "OProfile's NAME:count:unitmask.",
        .groups = {{"Options",
                    {{"pmu", "NAME", "for this CPU instead of the host's, by libpfm4's name, such as skx"},
                     {"all", "", "list the unavailable events too"},
                     {"format", "FORMAT", "text (the default) or json", 0, false, {"text", "json"}}}}},
        .examples = {{"What a compute node can count", "srun -n 1 mpiprof events"},
                     {"The events of another CPU", "mpiprof events --pmu=icx"},
                     {"What a mask in an old script really counts",
                      "mpiprof events BSQ_CACHE_REFERENCE:6000:0x10f --pmu netburst"}},
        .run = run_events};
}

}  // namespace mpiprof
