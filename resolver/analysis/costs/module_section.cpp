// The modules of a profile: their cost, how much of it has no name, and where the names came from.
#include <fmt/format.h>

#include <algorithm>

#include "resolver/analysis/code_columns.hpp"
#include "resolver/analysis/costs/python_section.hpp"
#include "resolver/analysis/sections.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// Smaller shares would bury the advice that matters.
constexpr double notable_share = 0.005;
constexpr std::size_t most_libraries_named = 5;
constexpr std::size_t most_remedies = 3;

bool has_share(const Analysis& analysis, Cost cost, double share) {
    return cost > 0 && static_cast<double>(cost) >= share * analysis.whole_cost;
}

std::vector<ModuleCost> ranked_by(const Analysis& analysis, Cost ModuleCost::*measure) {
    std::vector<ModuleCost> modules = analysis.summary.modules;
    std::erase_if(modules, [&](const ModuleCost& module) { return module.*measure == 0; });
    std::ranges::stable_sort(modules, std::greater{}, measure);
    return modules;
}

Json candidates_json(const std::vector<Candidate>& candidates, bool with_accepted) {
    Json list = Json::array();
    for (const auto& [path, found_by, accepted, reason] : candidates) {
        if (with_accepted || !accepted)
            list.push_back(
                {{"path", path}, {"found_by", found_by}, {"accepted", accepted}, {"reason", reason}});
    }
    return list;
}

std::string module_mark(const ModuleCost& module, const ModuleSources& sources) {
    std::vector<std::string> marks;
    if (module.matched > 0) marks.emplace_back(name_of(NamedBy::code_match));
    if (!sources.verified && !sources.symbols_from.empty()) marks.emplace_back("unverified");
    return join(marks, ",");
}

DataTable module_table(const Analysis& analysis) {
    TableOf<ModuleCost> table{"modules", analysis.summary.modules};
    const auto module = [&](const ModuleCost& row) -> const Module& {
        return analysis.profile.modules[row.module];
    };
    const auto sources = [&](const ModuleCost& row) -> const ModuleSources& {
        return analysis.symbols.modules[row.module];
    };
    table.add(analysis.share_column("self", "self"), &ModuleCost::self);
    table.add({.label = "cost", .unit = analysis.cost_unit, .dispensable = 1}, &ModuleCost::self);
    add_spread_columns(table, analysis, table.of_row(&ModuleCost::spread), false);
    table.add(analysis.share_column("unnamed", "unnamed",
                                    "The share of the cost that is in its code without a name"),
              [](const ModuleCost& row) {
                  return row.unnamed > 0 ? Cell{row.unnamed} : Cell{row.unnamed, "-"};
              });
    table.add(analysis.share_column("matched", ""), &ModuleCost::matched);
    table.add({"path", "module", Unit::path}, [=](const ModuleCost& row) { return module(row).path; });
    table.add({"build_id"}, [=](const ModuleCost& row) { return or_null(module(row).build_id); });
    table.add({"symbols_from", "names from", Unit::text}, [=](const ModuleCost& row) {
        const auto& [own, matched] = std::tie(sources(row).symbols_from, sources(row).matched_with);
        return Cell{or_null(matched.empty() ? own : matched), row.matched > 0           ? matched
                                                              : own == module(row).path ? "the file itself"
                                                                                        : own};
    });
    table.add({"debug_file"}, [=](const ModuleCost& row) { return or_null(sources(row).symbols_from); });
    table.add({"matched_with"}, [=](const ModuleCost& row) { return or_null(sources(row).matched_with); });
    table.add({"verified", "mark"}, [=](const ModuleCost& row) {
        return Cell{sources(row).verified, module_mark(row, sources(row))};
    });
    table.add({"rejected", "", Unit::nested},
              [=](const ModuleCost& row) { return candidates_json(sources(row).candidates, false); });
    table.add({"candidates", "", Unit::nested},
              [=](const ModuleCost& row) { return candidates_json(sources(row).candidates, true); });
    table.add({"remedy"}, [=](const ModuleCost& row) { return or_null(sources(row).remedy); });
    table.is_main = analysis.view.shows(Grouping::module);
    table.csv_columns =
        "path,build_id,symbols_from=debug_file,matched_with,verified,unnamed,self,self_min,self_mean,self_max,max_rank";
    table.widget = table.is_main ? Widget::table : Widget::hidden;
    table.usual_rows = analysis.view.explore ? 8 : 0;
    table.choose_rows([](const ModuleCost& row) { return row.self != 0; });
    return table;
}

void explain_marks(Section& section, const Analysis& analysis, bool every_reference) {
    bool any_unverified = false;
    for (const ModuleCost& module : analysis.summary.modules) {
        const ModuleSources& sources = analysis.symbols.modules[module.module];
        any_unverified |= module.self > module.unnamed && !sources.verified && !sources.symbols_from.empty();
        if (!has_share(analysis, module.matched, every_reference ? 0 : notable_share)) continue;
        section.blocks.emplace_back(
            Note{fmt::format("code-match: names in {} come from identical code in {}",
                             short_module(analysis.profile, module.module), sources.matched_with)});
    }
    if (any_unverified && !analysis.symbols.misattributed) {
        section.blocks.emplace_back(
            Note{"unverified: the profile holds no build-id, so the file that gave the name fits, "
                 "but is not proven to be the one that ran"});
    }
}

Note unnamed_shares(const Analysis& analysis) {
    Cost unnamed = 0;
    Cost outside = 0;
    std::vector<std::string> libraries;
    for (const ModuleCost& module : ranked_by(analysis, &ModuleCost::unnamed)) {
        unnamed += module.unnamed;
        outside += module.unnamed_compute;
        if (libraries.size() < most_libraries_named &&
            (libraries.empty() || has_share(analysis, module.unnamed, notable_share)))
            libraries.push_back(short_module(analysis.profile, module.module) + ' ' +
                                analysis.format_share(module.unnamed));
    }
    if (unnamed == 0) return {"All of the cost has a name."};
    const std::string apart =
        outside == unnamed ? "" : " (" + analysis.format_share(outside) + " outside MPI and start-up)";
    return {fmt::format("No name for {} of the cost{}: {}", analysis.format_share(unnamed), apart,
                        join(libraries, ", "))};
}

/// A folded text lists no function inside MPI, so it need not mention that some of those have no name.
bool hides_unnamed_code(const Analysis& analysis) {
    const View& view = analysis.view;
    Cost outside = 0;
    for (const ModuleCost& module : analysis.summary.modules) outside += module.unnamed_compute;
    return view.fold && !view.explore && !view.verbose && !has_share(analysis, outside, notable_share);
}

/// MPI's own unnamed code does not count: its cost belongs to the call that the program made. Nor does the
/// interpreter's, whose names would not tell which Python code ran.
bool is_finding(const Analysis& analysis, const ModuleCost& module) {
    return has_share(analysis, module.unnamed_compute, least_share_of_finding) &&
           !is_python_interpreter(analysis.profile.modules[module.module]) &&
           !analysis.symbols.modules[module.module].remedy.empty();
}

Finding unnamed_finding(const Analysis& analysis, const ModuleCost& module) {
    return {.kind = "unnamed",
            .problem = {.what = fmt::format("{} of the cost is in code of {} that has no name",
                                            analysis.format_share(module.unnamed_compute),
                                            short_module(analysis.profile, module.module)),
                        .remedy = analysis.symbols.modules[module.module].remedy}};
}

/// For what is too small for a finding.
void add_remedies(Section& section, const Analysis& analysis, bool lists_modules) {
    const auto measure =
        analysis.view.fold && !lists_modules ? &ModuleCost::unnamed_compute : &ModuleCost::unnamed;
    std::size_t count = 0;
    for (const ModuleCost& module : ranked_by(analysis, measure)) {
        const std::string& remedy = analysis.symbols.modules[module.module].remedy;
        if (remedy.empty() || !(analysis.view.verbose || has_share(analysis, module.*measure, notable_share)))
            continue;
        if (++count > most_remedies && !lists_modules) break;
        if (is_finding(analysis, module)) continue;
        section.blocks.emplace_back(
            Note{fmt::format("To name the {} in {}:", analysis.format_share(module.*measure),
                             short_module(analysis.profile, module.module)),
                 remedy});
    }
}

DataTable candidate_list(const Analysis& analysis) {
    TableOf<ModuleCost> table{"", analysis.summary.modules};
    table.in_json = false;
    table.caption = "Files considered for names";
    table.choose_rows(
        [&](const ModuleCost& row) { return !analysis.symbols.modules[row.module].candidates.empty(); });
    table.entry = table.of_row([&](const ModuleCost& row) {
        const Module& module = analysis.profile.modules[row.module];
        std::string verdicts;
        for (const auto& [path, found_by, accepted, reason] : analysis.symbols.modules[row.module].candidates)
            verdicts +=
                fmt::format("{} {} ({}): {}\n", accepted ? "accepted" : "refused ", path, found_by, reason);
        return Entry{module.path + (module.build_id.empty() ? "" : " (build-id " + module.build_id + ")"),
                     {Note{.verbatim = verdicts}}};
    });
    return table;
}

}  // namespace

Section module_section(const Analysis& analysis) {
    const View& view = analysis.view;
    Section section{.key = "modules", .title = "Modules", .blocks = {module_table(analysis)}};
    for (const ModuleCost& module : ranked_by(analysis, &ModuleCost::unnamed_compute)) {
        if (is_finding(analysis, module)) section.findings.push_back(unnamed_finding(analysis, module));
    }
    const bool shows_code = view.needs_tree() || view.shows(Grouping::function) || view.shows(Grouping::line);
    if (!analysis.has_costs() || !(shows_code || view.shows(Grouping::module))) return section;
    explain_marks(section, analysis, view.verbose || !shows_code);
    if (shows_code && !hides_unnamed_code(analysis)) section.blocks.emplace_back(unnamed_shares(analysis));
    add_remedies(section, analysis, !shows_code);
    if (view.verbose) section.blocks.emplace_back(candidate_list(analysis));
    return section;
}

}  // namespace mpiprof
