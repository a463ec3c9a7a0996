#include "resolver/symbols/given_references.hpp"

#include <algorithm>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/elf/archive.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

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
            return function.named_by == NamedBy::code_match &&
                   symbols.modules[function.module].matched_with == path;
        };
        if (std::any_of(symbols.functions.begin(), symbols.functions.end(), is_named_from_it)) continue;
        const std::vector<std::string> verdicts = verdicts_on(path, profile, symbols);
        warnings.push_back({.what = "--match-with " + path + " names nothing in this profile",
                            .cause = verdicts.empty()
                                         ? "no module has both unnamed cost and its own file to compare with"
                                         : join(verdicts, "\n"),
                            .remedy = what_references_are});
    }
    return warnings;
}

}  // namespace mpiprof
