#include "resolver/report/module_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/text_table.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Smaller shares would bury the advice that matters.
constexpr double notable_share = 0.005;
constexpr std::size_t most_libraries_named = 5;
constexpr std::size_t most_remedies = 3;

bool is_notable(const Report& report, Cost cost) {
    return cost > 0 &&
           static_cast<double>(cost) >= notable_share * static_cast<double>(report.summary.cost.total);
}

std::vector<ModuleCost> ranked_by(const Report& report, Cost ModuleCost::*measure) {
    std::vector<ModuleCost> modules = report.summary.modules;
    std::erase_if(modules, [&](const ModuleCost& module) { return module.*measure == 0; });
    std::ranges::stable_sort(modules, std::greater{}, measure);
    return modules;
}

/// Not wrapped, so that a command can be pasted.
std::string indented_lines(std::string_view text, std::string_view margin) {
    std::string lines;
    for (const std::string_view line : split(text, '\n'))
        lines += std::string{margin} + printable(line) + '\n';
    return lines;
}

using Notes = std::vector<Problem>;

void add_remedies(Notes& notes, const Report& report, Cost ModuleCost::*measure, std::size_t most) {
    for (const ModuleCost& module : ranked_by(report, measure)) {
        const std::string& remedy = report.symbols.modules[module.module].remedy;
        if (remedy.empty() || !(report.verbose || is_notable(report, module.*measure))) continue;
        if (most-- == 0) break;
        notes.push_back({.what = fmt::format("To name the {} in {}:", format_share(report, module.*measure),
                                             short_module(report.profile, module.module)),
                         .remedy = remedy});
    }
}

std::string format_notes(const Notes& notes, const TextStyle& style) {
    std::string text;
    for (const Problem& note : notes) {
        text += wrap(printable(note.what), style.width, "", 2);
        if (!note.remedy.empty()) text += indented_lines(note.remedy, "  ");
    }
    return text;
}

std::string candidate_trail(const Report& report) {
    std::string text;
    for (const ModuleCost& module : report.summary.modules) {
        const std::vector<Candidate>& candidates = report.symbols.modules[module.module].candidates;
        if (candidates.empty()) continue;
        const Module& identity = report.profile.modules[module.module];
        text += printable(identity.path) +
                (identity.build_id.empty() ? "" : " (build-id " + identity.build_id + ")") + '\n';
        for (const Candidate& candidate : candidates) {
            text += indented_lines(fmt::format("{} {} ({}): {}", candidate.accepted ? "accepted" : "refused ",
                                               candidate.path, candidate.found_by, candidate.reason),
                                   "  ");
        }
    }
    return text.empty() ? text
                        : '\n' + paint("Files considered for names", Ink::bold, report.style) + '\n' + text;
}

std::string names_from(const Report& report, const ModuleCost& module) {
    const ModuleSources& sources = report.symbols.modules[module.module];
    if (module.matched > 0) return sources.matched_with;
    return sources.symbols_from == report.profile.modules[module.module].path ? "the file itself"
                                                                              : sources.symbols_from;
}

std::string module_mark(const Report& report, const ModuleCost& module) {
    const ModuleSources& sources = report.symbols.modules[module.module];
    std::vector<std::string> marks;
    if (module.matched > 0) marks.emplace_back(name_of(NamedBy::code_match));
    if (!sources.verified && !sources.symbols_from.empty()) marks.emplace_back("unverified");
    return join(marks, ",");
}

std::string unnamed_shares(const Report& report) {
    Cost unnamed = 0;
    Cost outside = 0;
    std::vector<std::string> libraries;
    for (const ModuleCost& module : ranked_by(report, &ModuleCost::unnamed)) {
        unnamed += module.unnamed;
        outside += module.unnamed_compute;
        if (libraries.size() < most_libraries_named &&
            (libraries.empty() || is_notable(report, module.unnamed))) {
            libraries.push_back(short_module(report.profile, module.module) + ' ' +
                                format_share(report, module.unnamed));
        }
    }
    if (unnamed == 0) return "All of the cost has a name.";
    const std::string apart =
        outside == unnamed ? "" : " (" + format_share(report, outside) + " in the computing)";
    return fmt::format("No name for {} of the cost{}: {}", format_share(report, unnamed), apart,
                       join(libraries, ", "));
}

Notes mark_legend(const Report& report, bool every_reference) {
    Notes notes;
    bool any_unverified = false;
    for (const ModuleCost& module : report.summary.modules) {
        const ModuleSources& sources = report.symbols.modules[module.module];
        any_unverified |= module.self > module.unnamed && !sources.verified && !sources.symbols_from.empty();
        if (module.matched == 0 || !(every_reference || is_notable(report, module.matched))) continue;
        notes.push_back({fmt::format("code-match: names in {} come from equal code in {}",
                                     short_module(report.profile, module.module), sources.matched_with)});
    }
    if (any_unverified && !report.symbols.misattributed) {
        notes.push_back(
            {"unverified: the profile holds no build-id, so the file that gave the name fits, "
             "but is not proven to be the one that ran"});
    }
    return notes;
}

}  // namespace

std::string module_table(const Report& report) {
    using enum Column::Kind;
    TextTable table{.columns = {{"self", number},
                                {"cost", number, 1},
                                {"unnamed", number},
                                {"module", text},
                                {"names from", text},
                                {"mark"}}};
    for (const ModuleCost& module : top_rows(report, report.summary.modules)) {
        if (module.self == 0) break;
        table.rows.push_back({format_share(report, module.self),
                              format_cost(report, static_cast<double>(module.self)),
                              module.unnamed > 0 ? format_share(report, module.unnamed) : "-",
                              short_module(report.profile, module.module), names_from(report, module),
                              module_mark(report, module)});
    }
    Notes notes = mark_legend(report, true);
    add_remedies(notes, report, &ModuleCost::unnamed, SIZE_MAX);
    return format_table(table, report.style) +
           (notes.empty() ? "" : '\n' + format_notes(notes, report.style)) +
           (report.verbose ? candidate_trail(report) : "");
}

std::string module_table(const ResolvedProfile& resolved, const TextStyle& style, bool verbose) {
    const Summary summary = summarize(resolved, {.by = Grouping::module});
    return module_table({resolved, summary, ToolResults{}, {}, std::nullopt, verbose, style});
}

std::vector<Problem> naming_findings(const Report& report) {
    if (report.summary.cost.total == 0) return {};
    Notes notes = mark_legend(report, report.verbose);
    notes.push_back({unnamed_shares(report)});
    add_remedies(notes, report,
                 report.summary.view.fold ? &ModuleCost::unnamed_compute : &ModuleCost::unnamed,
                 most_remedies);
    return notes;
}

std::string naming_notes(const Report& report) {
    return format_notes(naming_findings(report), report.style) +
           (report.verbose ? candidate_trail(report) : "");
}

}  // namespace mpiprof
