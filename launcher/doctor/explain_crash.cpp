// Finds out where a launcher crashes.
#include <fmt/format.h>

#include "launcher/doctor/checks.hpp"
#include "launcher/process/child_process.hpp"
#include "resolver/analysis/crashes/diagnosis.hpp"
#include "resolver/import/kinds.hpp"
#include "resolver/import/run/run_import.hpp"
#include "resolver/report/wording.hpp"
#include "resolver/symbols/symbolize.hpp"
#include "wrappers/agent/node_storage.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t frames_shown = 6;

void run_with_recorder(const std::vector<std::string>& command, const std::filesystem::path& records) {
    ChildRequest request{
        .words = command, .on_line = [](std::string_view) {}, .idle_timeout = std::chrono::seconds{20}};
    // By its name alone, since a path in LD_PRELOAD cannot hold a space.
    request.environment.append("LD_PRELOAD", runtime_name);
    request.environment.append("LD_LIBRARY_PATH", own_library_folder().native());
    request.environment.set(rank_folder_variable, records.native());
    run_child(request);
}

/// A line for each of the innermost frames. The files ran a moment ago, so their paths identify them.
std::vector<std::string> describe_stack(const Profile& profile, const std::vector<LocationId>& stack) {
    const SymbolSearch search;
    ModuleStore modules{search};
    const Symbols symbols = symbolize(profile, modules);
    std::vector<std::string> lines;
    for (const LocationId location : stack) {
        for (const Frame& frame : symbols.locations[location].frames) {
            if (lines.size() == frames_shown) return lines;
            const Function& function = symbols.functions[frame.function];
            const std::string source = short_source(symbols, frame.file, frame.line);
            lines.push_back(fmt::format("{} {}{} of {}", lines.empty() ? "in" : "called by", function.name,
                                        source.empty() ? "" : " (" + source + ")",
                                        profile.modules[function.module].path));
        }
    }
    return lines;
}

}  // namespace

std::optional<Problem> explain_crash(const std::vector<std::string>& command) {
    const ScratchDirectory records;
    run_with_recorder(command, records.path());

    Interner tables;
    const std::optional<Snapshot> snapshot = read_crash(records.path(), {}, tables);
    if (!snapshot) return std::nullopt;
    const auto crash = from_tally<CrashFacts>(snapshot->details);
    if (crash.ending != Ending::signal) return std::nullopt;
    Profile profile;
    std::move(tables).move_into(profile);

    const Diagnosis diagnosis = diagnose(crash);
    std::vector<std::string> lines = describe_stack(profile, snapshot->stack);
    if (!diagnosis.instruction.empty()) lines.insert(lines.begin(), "instruction: " + diagnosis.instruction);
    return Problem{fmt::format("{} died of {}: {}", base_name(command.front()), signal_name(crash.number),
                               diagnosis.cause),
                   join(lines, "\n"), diagnosis.remedy};
}

}  // namespace mpiprof
