#include "resolver/match/code_match.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/code/instructions.hpp"
#include "resolver/match/pairing.hpp"
#include "resolver/match/reference_files.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using namespace matching;

constexpr const char* archive_beside = "the archive beside it";

/// MPICH may hold 40 MB of generated code. Every run has cost in it, and reports fold that into MPI's calls.
bool is_huge_mpi_library(const ElfFile& file) {
    constexpr std::size_t huge = 16 << 20;
    return file.image().size() > huge &&
           std::ranges::any_of(file.dynamic_symbols(), [](const ElfSymbol& symbol) {
               return symbol.section != 0 && symbol.name == "PMPI_Init";
           });
}

/// Tries one reference after another on a stripped file, and keeps the one that names most.
class Matcher {
public:
    explicit Matcher(std::shared_ptr<const ElfFile> file) : file_{std::move(file)} {}

    void consider(const std::string& path, const char* found_by) {
        if (std::ranges::count(match_.candidates, path, &Candidate::path) != 0) return;
        Trial trial = try_safely(path);
        match_.candidates.push_back({path, found_by, trial.accepted, std::move(trial.reason)});
        if (!trial.accepted || (has_reference() && trial.named_bytes <= named_bytes_)) return;
        match_.functions = std::move(trial.functions);
        match_.reference = path;
        named_bytes_ = trial.named_bytes;
    }

    void skip(const std::string& path, const char* found_by, std::string reason) {
        match_.candidates.push_back({path, found_by, false, std::move(reason)});
    }

    bool has_reference() const { return !match_.reference.empty(); }
    CodeMatch result() && { return std::move(match_); }

private:
    struct Trial {
        std::string reason;
        bool accepted = false;
        std::vector<MatchedFunction> functions;
        std::uint64_t named_bytes = 0;
    };

    Trial try_safely(const std::string& path) {
        try {
            return try_reference(open_reference(path, file_->architecture()));
        } catch (const MalformedInput& error) {
            return {error.what()};
        } catch (const Error& error) {
            return {error.problem().what};
        }
    }

    /// The cheap test comes first: most references that fail are other libraries.
    Trial try_reference(Image image) {
        if (!stripped_) stripped_ = Build{linked_image(file_, file_->dynamic_symbols())};
        const Exports exports = find_exports(stripped_->image, image);
        if (auto refusal = refusal_by_names(exports)) return {std::move(*refusal)};

        if (stripped_->routines.empty()) stripped_ = decode_stripped(std::move(stripped_->image));
        const Build reference = decode_reference(std::move(image));
        const ExportTrial measure = try_exports(exports, *stripped_, reference);
        if (auto refusal = measure.refusal()) return {std::move(*refusal)};

        Trial trial;
        for (const MatchedRoutine& matched : pair_routines(*stripped_, reference, exports)) {
            trial.functions.push_back(describe(matched, reference.image));
            trial.named_bytes += matched.stripped->size;
        }
        conclude(trial, measure);
        return trial;
    }

    static MatchedFunction describe(const MatchedRoutine& matched, const Image& reference) {
        const Routine& ours = *matched.stripped;
        const Routine& theirs = *matched.reference;
        MatchedFunction function{{ElfAddress{ours.address}, ElfAddress{ours.address + ours.size}},
                                 std::string{theirs.name}};
        const auto& file = reference.files.front();
        const bool has_lines = file->kind() != ElfKind::relocatable && file->has_dwarf();
        if (has_lines && matched.is_twin && ours.layout == theirs.layout) {
            function.twin_file = file;
            function.twin_entry = ElfAddress{theirs.address};
        }
        return function;
    }

    /// A program exports no function to measure by, so most of its code must match.
    void conclude(Trial& trial, const ExportTrial& measure) const {
        std::uint64_t all_bytes = 0;
        for (const Routine& routine : stripped_->routines) all_bytes += routine.size;
        trial.accepted = measure.compared != 0 || trial.named_bytes * 2 > all_bytes;
        trial.reason =
            format_percent(static_cast<double>(trial.named_bytes), static_cast<double>(all_bytes)) +
            " of the code matches";
        if (measure.compared != 0) {
            trial.reason +=
                fmt::format("; {} of {} exported functions are equal", measure.equal, measure.compared);
        }
    }

    std::shared_ptr<const ElfFile> file_;
    std::optional<Build> stripped_;  ///< its functions are decoded when a reference first needs them
    CodeMatch match_;
    std::uint64_t named_bytes_ = 0;
};

constexpr const char* what_references_are =
    "--match-with takes an unstripped build, an object file or a static archive of the stripped code";

/// Empty where the file may be a reference.
std::string obstacle_to_matching(const std::string& path) {
    try {
        const MappedFile file{path};
        const std::string_view text = as_text(file.bytes());
        if (text.starts_with("\177ELF") || is_archive(file.bytes())) return "";
        return path + (text.starts_with("!<thin>") ? " is a thin archive, which holds no code"
                                                   : " is neither an ELF file nor a static archive");
    } catch (const Error& unreadable) {
        return unreadable.problem().what;
    }
}

std::vector<std::string> verdicts_on(const std::string& path, const Profile& profile,
                                     const Symbols& symbols) {
    std::vector<std::string> verdicts;
    for (const ModuleId id : profile.modules.ids()) {
        for (const Candidate& candidate : symbols.modules[id].candidates) {
            if (candidate.path != path) continue;
            verdicts.push_back((candidate.accepted ? "accepted for " : "refused for ") +
                               std::string{base_name(profile.modules[id].path)} + ": " + candidate.reason);
        }
    }
    return verdicts;
}

}  // namespace

CodeMatch match_code(const ModuleFiles& files, const SymbolSearch& search, Archives archives) {
    if (!search.match || !files.code || !can_decode(files.code->architecture())) return {};
    Matcher matcher{files.code};
    for (const std::string& path : search.match_with) matcher.consider(path, "--match-with");
    if (!matcher.has_reference()) {
        for (const std::string& path : files.other_builds) matcher.consider(path, "another build");
        for (const std::string& path : archives_beside(*files.code)) {
            if (archives == Archives::skipped) {
                matcher.skip(
                    path, archive_beside,
                    "the unnamed code has under 0.2% of the cost; --thorough uses the archive anyway");
            } else if (is_huge_mpi_library(*files.code)) {
                matcher.skip(path, archive_beside,
                             "comparing with it would take several seconds; --match-with=" +
                                 shell_quote(path) + " uses it");
            } else {
                matcher.consider(path, archive_beside);
            }
        }
    }
    return std::move(matcher).result();
}

void require_references(const SymbolSearch& search) {
    for (const std::string& path : search.match_with) {
        const std::string obstacle = obstacle_to_matching(path);
        if (!obstacle.empty())
            throw Error{{.what = "--match-with: " + obstacle, .remedy = what_references_are}};
    }
}

std::vector<Problem> idle_reference_warnings(const Profile& profile, const Symbols& symbols,
                                             const SymbolSearch& search) {
    std::vector<Problem> warnings;
    for (const std::string& path : search.match_with) {
        const auto is_named_from_it = [&](const Function& function) {
            const ModuleSources& sources = symbols.modules[function.module];
            return sources.symbols_from == path ||
                   (function.named_by == NamedBy::code_match && sources.matched_with == path);
        };
        if (std::any_of(symbols.functions.begin(), symbols.functions.end(), is_named_from_it)) continue;
        const std::vector<std::string> verdicts = verdicts_on(path, profile, symbols);
        warnings.push_back({.what = "--match-with " + path + " gave no names for this profile",
                            .cause = verdicts.empty()
                                         ? "no library with unnamed code was found to compare it with"
                                         : join(verdicts, "\n"),
                            .remedy = what_references_are});
    }
    return warnings;
}

}  // namespace mpiprof
