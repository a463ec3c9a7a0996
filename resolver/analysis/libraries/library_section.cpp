// Which file each rank loaded for each library: in a run's report, and as the answer of `mpiprof libs`.
#include <algorithm>
#include <filesystem>

#include "resolver/analysis/libraries/library_warnings.hpp"
#include "resolver/analysis/libraries/listing.hpp"
#include "resolver/analysis/libraries/verdicts.hpp"
#include "resolver/analysis/sections.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t build_id_digits = 8;
constexpr std::size_t widest_range_list = 24;

// These keep the listing of a large job on one screen: most of its hundred libraries tell the same story.
constexpr std::size_t most_ranks_listed_in_full = 256;
constexpr std::size_t most_single_rows = 12;
constexpr std::size_t most_groups = 4;
constexpr std::size_t smallest_group = 4;

/// Those of the warnings that say that ranks did not load what was meant.
std::vector<Finding> wrong_libraries(const LoadedLibraries& loads, std::span<const Problem> warnings) {
    std::vector<Finding> findings;
    if (warnings.empty()) return findings;
    for (const LibraryVerdict& verdict : judge_libraries(loads)) {
        const auto warning = std::ranges::find(warnings, verdict.problem.what, &Problem::what);
        if (verdict.kind <= LibraryVerdict::Kind::unexpected && warning != warnings.end())
            findings.push_back({.kind = "library", .problem = *warning, .ranks = verdict.ranks});
    }
    return findings;
}

TableOf<LibraryRow> library_table(const LibraryListing& listing) {
    TableOf<LibraryRow> table{"libraries", listing.rows};
    table.add({"soname", "library", Unit::text}, &LibraryRow::soname);
    table.add({"ranks", "ranks", Unit::ranks}, [](const LibraryRow& row) {
        return Cell{row.object->ranks, elide(format_ranks(row.object->ranks), widest_range_list)};
    });
    table.add({.key = "hosts", .label = "hosts", .unit = Unit::nested, .dispensable = 2},
              [loads = listing.loads](const LibraryRow& row) {
                  const std::vector<std::string> hosts = hosts_of(*loads, row.object->ranks);
                  return Cell{hosts, elide(format_hosts(hosts), widest_range_list)};
              });
    table.add(
        {"found_by", "found by", Unit::text, "The rule by which the loader chose this file"},
        [](const LibraryRow& row) {
            const FoundBy& found = row.object->found_by;
            return Cell{or_null(rule_name(found.rule)), describe_rule(found) + (found.inferred ? "?" : "")};
        });
    table.add({"tag_of"}, [](const LibraryRow& row) { return or_null(row.object->found_by.tag_owner); });
    table.add({"inferred"}, [](const LibraryRow& row) { return row.object->found_by.inferred; });
    table.add(
        {.key = "debug", .label = "debug", .meaning = "Where its debug information is", .dispensable = 1},
        [](const LibraryRow& row) {
            return Cell{or_null(row.debug), row.debug.empty() ? "file gone" : row.debug};
        });
    table.add({.key = "build_id", .label = "build-id", .dispensable = 3, .faint = true},
              [](const LibraryRow& row) {
                  return Cell{or_null(row.object->module.build_id),
                              row.object->module.build_id.substr(0, build_id_digits)};
              });
    // Paths are what the reader came for. They get lines of their own, and are not cut.
    table.add({.key = "path", .label = "path", .unit = Unit::text, .may_go_below = true},
              [](const LibraryRow& row) { return row.object->module.path; });
    table.one_line_width = SIZE_MAX;
    return table;
}

std::string folder_of(const LibraryRow& row) {
    return std::filesystem::path{row.object->module.path}.parent_path();
}

/// The rows of one folder that the same ranks found by the same rule.
using RowGroup = std::vector<std::size_t>;

std::vector<RowGroup> group_rows(const std::vector<LibraryRow>& rows) {
    std::vector<RowGroup> groups;
    const auto key = [&](std::size_t row) {
        return std::tuple{folder_of(rows[row]), rows[row].object->found_by.rule, rows[row].object->ranks};
    };
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto group =
            std::ranges::find(groups, key(row), [&](const RowGroup& known) { return key(known.front()); });
        (group != groups.end() ? *group : groups.emplace_back()).push_back(row);
    }
    return groups;
}

Note describe_group(const std::vector<LibraryRow>& rows, const RowGroup& group, std::size_t most_letters) {
    std::vector<std::string> names;
    for (std::size_t letters = 0; names.size() < group.size() && letters < most_letters;)
        letters += names.emplace_back(rows[group[names.size()]].soname).size() + 1;
    if (names.size() < group.size())
        names.push_back("and " + std::to_string(group.size() - names.size()) + " more");
    const LibraryRow& first = rows[group.front()];
    const std::string rule = describe_rule({first.object->found_by.rule});
    return {"Ranks " + elide(format_ranks(first.object->ranks), widest_range_list) + " loaded from " +
            folder_of(first) + (rule.empty() ? ": " : ", by " + rule + ": ") + join(names, " ")};
}

/// Leaves the table those rows that belong to no large group, first those whose soname has several.
std::vector<Block> condense(DataTable table, const std::vector<LibraryRow>& rows) {
    constexpr std::size_t letters_for_first = 1400;
    constexpr std::size_t letters_for_others = 200;
    std::vector<Block> blocks;
    std::vector<std::size_t>& single = table.chosen_rows.emplace();
    std::size_t left_out = 0;
    for (const RowGroup& group : group_rows(rows)) {
        if (group.size() < smallest_group) {
            single.insert(single.end(), group.begin(), group.end());
        } else if (blocks.size() < most_groups) {
            blocks.emplace_back(
                describe_group(rows, group, blocks.empty() ? letters_for_first : letters_for_others));
        } else {
            left_out += group.size();
        }
    }
    std::ranges::sort(single, {}, [&](std::size_t row) {
        return std::pair{std::ranges::count(rows, rows[row].soname, &LibraryRow::soname) == 1, row};
    });
    for (; single.size() > most_single_rows; single.pop_back()) ++left_out;
    blocks.insert(blocks.begin(), std::move(table));
    blocks.emplace_back(
        Note{(left_out == 0 ? "" : count_of(left_out, "more row") + " left out. ") +
             "--match=TEXT shows a row for each matching library, and --all for every library."});
    return blocks;
}

std::vector<Block> list_rows(const LibraryListing& listing) {
    const DataTable table = library_table(listing);
    const std::string& match = listing.request.match;
    if (listing.rows.empty())
        return {table, Note{match.empty() ? "No library was recorded."
                                          : "No loaded library matches '" + match + "'."}};
    const bool is_short = listing.loads->hosts.size() <= most_ranks_listed_in_full ||
                          listing.rows.size() <= 2 * most_single_rows;
    return listing.request.all || is_short ? std::vector<Block>{table} : condense(table, listing.rows);
}

std::vector<Block> list_providers(const LibraryListing& listing, const std::string& symbol) {
    DataTable libraries = library_table(listing);
    libraries.widget = Widget::hidden;
    const LoadedLibraries& loads = *listing.loads;
    TableOf<SymbolProviders> table{"symbols", listing.providers};
    table.add({"name"}, [=](const SymbolProviders&) { return symbol; });
    table.add({"provider"}, [](const SymbolProviders& row) { return row.objects.front()->module.path; });
    table.add({"shadows", "", Unit::nested}, [](const SymbolProviders& row) {
        Json paths = Json::array();
        for (const LoadedObject* object : std::span{row.objects}.subspan(1))
            paths.push_back(object->module.path);
        return paths;
    });
    table.add({"ranks", "", Unit::ranks}, &SymbolProviders::ranks);
    table.add({"hosts", "", Unit::nested},
              [&](const SymbolProviders& row) { return hosts_of(loads, row.ranks); });
    table.entry = table.of_row([&loads, symbol](const SymbolProviders& row) {
        std::string lines;
        for (const LoadedObject* object : row.objects) {
            lines +=
                (object == row.objects.front() ? "provided by  " : "shadows      ") + object->module.path +
                (object->dlopened ? "  (loaded by dlopen: dlsym on its handle finds its own definition)\n"
                                  : "\n");
        }
        return Entry{symbol + " on " + name_ranks(loads, row.ranks), {Note{.verbatim = lines}}};
    });
    if (!listing.providers.empty()) return {libraries, table};
    return {libraries, table,
            Note{"No loaded object exports " + symbol +
                 ". C++ and Fortran names are spelled as nm -D shows them."}};
}

void add_listing_notes(Section& section, const LibraryListing& listing) {
    if (std::ranges::any_of(listing.rows,
                            [](const LibraryRow& row) { return row.object->found_by.inferred; })) {
        section.blocks.emplace_back(Note{
            "?: inferred from the paths, DT_RPATH and DT_RUNPATH. Without the auditor (glibc before 2.35, or --no-audit) the loader's search is not seen."});
    }
    if (listing.loads->stopped)
        section.blocks.emplace_back(Note{
            "--no-run stopped the ranks before main, so libraries that they would dlopen later are not listed."});
}

}  // namespace

Section library_findings(const Analysis& analysis) {
    const std::optional<LoadedLibraries>& loads = analysis.measured.libraries;
    if (!loads) return {};
    const std::vector<Problem> warnings = library_warnings(analysis.profile.job.run_directory, *loads);
    return {.findings = wrong_libraries(*loads, warnings), .warnings = warnings};
}

Section library_section(const Analysis& analysis) {
    Section section{.key = "libraries", .title = "Libraries", .blocks = {library_table({})}};
    if (!analysis.measured.libraries) return section;
    const LibraryListing listing = list_libraries(*analysis.measured.libraries, {.jobs = analysis.job->jobs},
                                                  analysis.job->modules->finder());
    const auto differs = [rows = listing.rows](const LibraryRow& row) {
        return std::ranges::any_of(rows, [&](const LibraryRow& other) {
            return other.soname == row.soname && other.object->module.build_id != row.object->module.build_id;
        });
    };
    TableOf<LibraryRow> table = library_table(listing);
    table.add({"", "mark"}, [=](const LibraryRow& row) { return differs(row) ? "ranks differ" : ""; });
    table.usual_rows = 10;
    table.chosen_rows = table.rows_for_people();
    std::ranges::stable_sort(*table.chosen_rows, {},
                             [&](std::size_t row) { return !differs(listing.rows[row]); });
    section.blocks = {table};
    add_listing_notes(section, listing);
    return section;
}

Report library_report(const LibraryListing& listing) {
    const std::optional<std::string>& symbol = listing.request.symbol;
    Section section{.blocks = symbol ? list_providers(listing, *symbol) : list_rows(listing),
                    .warnings = listing.warnings};
    add_listing_notes(section, listing);
    return {.sections = {section}};
}

}  // namespace mpiprof
