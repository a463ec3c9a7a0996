#include "launcher/doctor/explain_death.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>

#include "launcher/process/child_process.hpp"
#include "resolver/analysis/crashes/diagnosis.hpp"
#include "resolver/import/run/rank_fate.hpp"
#include "resolver/report/wording.hpp"
#include "resolver/symbols/symbolize.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

constexpr std::chrono::seconds patience_for_death{20};
constexpr std::size_t frames_told = 6;

class RecordFolder {
public:
    RecordFolder() {
        if (mkdtemp(path_.data()) != nullptr) return;
        throw Error{{"cannot make " + path_, system_message(errno), "set TMPDIR to a writable folder"}};
    }
    RecordFolder(const RecordFolder&) = delete;
    RecordFolder& operator=(const RecordFolder&) = delete;
    ~RecordFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::string& path() const { return path_; }

private:
    std::string path_ = std::filesystem::temp_directory_path() / "mpiprof-death-XXXXXX";
};

std::string appended_to(const char* variable, const std::string& element) {
    const char* const list = std::getenv(variable);
    const bool is_empty = list == nullptr || *list == '\0';
    return fmt::format("{}={}{}", variable, is_empty ? "" : std::string{list} + ':', element);
}

void run_with_recorder(const std::vector<std::string>& command, const std::filesystem::path& library_folder,
                       const RecordFolder& records) {
    // By its name alone, since a path in LD_PRELOAD cannot hold a space.
    ChildRequest request{.words = {"env", appended_to("LD_PRELOAD", "libmpiprof-crash.so"),
                                   appended_to("LD_LIBRARY_PATH", library_folder),
                                   fmt::format("{}={}", rank_folder_variable, records.path())},
                         .on_line = [](std::string_view) {},
                         .patience = patience_for_death};
    request.words.insert(request.words.end(), command.begin(), command.end());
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
            if (lines.size() == frames_told) return lines;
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

std::optional<Problem> explain_death(const std::vector<std::string>& command,
                                     const std::filesystem::path& library_folder) {
    const RecordFolder records;
    run_with_recorder(command, library_folder, records);

    Interner tables;
    const Fate fate = read_fate(records.path(), std::nullopt, {}, tables);
    if (!fate.crash || fate.crash->ending != Ending::signal) return std::nullopt;
    Profile profile;
    std::move(tables).move_into(profile);

    const Diagnosis diagnosis = diagnose(*fate.crash);
    std::vector<std::string> lines = describe_stack(profile, fate.stack);
    if (!diagnosis.instruction.empty()) lines.insert(lines.begin(), "instruction: " + diagnosis.instruction);
    return Problem{fmt::format("{} died of {}: {}", base_name(command.front()),
                               signal_name(fate.crash->number), diagnosis.cause),
                   join(lines, "\n"), diagnosis.remedy};
}

}  // namespace mpiprof
