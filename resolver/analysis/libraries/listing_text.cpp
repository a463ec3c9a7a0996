#include <algorithm>

#include "resolver/analysis/libraries/row_groups.hpp"
#include "resolver/report/text_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t build_id_digits = 8;
constexpr std::size_t widest_range_list = 24;

TextTable library_table(const LibraryListing& listing, const std::vector<const LibraryRow*>& rows) {
    TextTable table{.columns = {{"library", Column::Kind::text},
                                {"ranks"},
                                {"hosts", Column::Kind::word, 2},
                                {"found by", Column::Kind::text},
                                {"debug", Column::Kind::word, 1},
                                {"build-id", Column::Kind::word, 3, Ink::faint},
                                {"path", Column::Kind::text}}};
    for (const LibraryRow* const row : rows) {
        const LoadedObject& object = *row->object;
        table.rows.push_back({row->soname, elide(format_ranks(object.ranks), widest_range_list),
                              elide(format_hosts(hosts_of(*listing.census, object.ranks)), widest_range_list),
                              describe_rule(object.found_by) + (object.found_by.inferred ? "?" : ""),
                              row->debug.empty() ? "file gone" : row->debug,
                              object.module.build_id.substr(0, build_id_digits), object.module.path});
    }
    return table;
}

/// Paths are what the reader came for. Rather than be cut, they get lines of their own.
std::string format_with_whole_paths(TextTable table, const TextStyle& style) {
    const std::string uncut = format_table(table, {.width = SIZE_MAX});
    const auto fits = [&style](std::string_view line) { return text_width(line) <= style.width; };
    if (std::ranges::all_of(split(uncut, '\n'), fits)) return format_table(table, style);

    table.columns.pop_back();
    const std::string without_paths = format_table(table, style);
    const std::vector<std::string_view> lines = split(without_paths, '\n');
    std::string text = std::string{lines.front()} + '\n';
    for (std::size_t i = 0; i < table.rows.size(); ++i) {
        const std::string path = elide(printable(table.rows[i].back()), style.width - 2);
        text += std::string{lines[i + 1]} + "\n  " + paint(path, Ink::faint, style) + '\n';
    }
    return text;
}

std::string group_text(const RowGroup& group, std::size_t most_letters, const TextStyle& style) {
    std::vector<std::string> names;
    for (std::size_t letters = 0; names.size() < group.rows.size() && letters < most_letters;)
        letters += names.emplace_back(printable(group.rows[names.size()]->soname)).size() + 1;
    if (names.size() < group.rows.size())
        names.push_back("and " + std::to_string(group.rows.size() - names.size()) + " more");

    const LoadedObject& first = *group.rows.front()->object;
    const std::string rule = describe_rule({first.found_by.rule});
    const std::string heading = "Ranks " + elide(format_ranks(first.ranks), widest_range_list) +
                                " loaded from " + printable(group.folder) +
                                (rule.empty() ? ":" : ", by " + rule + ':');
    const std::size_t width = std::min(style.width, TextStyle{}.width);
    return wrap(heading, width) + wrap(join(names, " "), width, "  ", 2);
}

std::string rows_text(const LibraryListing& listing, const TextStyle& style) {
    const GroupedRows rows = group_rows(listing);
    std::string text =
        rows.single.empty() ? "" : format_with_whole_paths(library_table(listing, rows.single), style);
    if (rows.single.size() == listing.rows.size()) return text;
    if (!text.empty()) text += '\n';
    constexpr std::size_t letters_for_first = 1400;
    constexpr std::size_t letters_for_others = 200;
    for (const RowGroup& group : rows.groups)
        text +=
            group_text(group, &group == rows.groups.data() ? letters_for_first : letters_for_others, style);
    const std::string hidden = rows.left_out == 0 ? "" : count_of(rows.left_out, "more row") + " left out. ";
    return text + '\n' +
           wrap(hidden + "--match=TEXT shows the rows of some libraries, and --all of all.", style.width);
}

std::string listing_notes(const LibraryListing& listing, const TextStyle& style) {
    std::string notes;
    if (std::ranges::any_of(listing.rows,
                            [](const LibraryRow& row) { return row.object->found_by.inferred; })) {
        notes += wrap(
            "?: inferred from paths and tags. Without the auditor (glibc before 2.35, or --no-audit) the loader's search is not seen.",
            style.width);
    }
    if (listing.census->stopped) {
        notes += wrap("--no-run stopped the ranks before main: what they would dlopen later is not listed.",
                      style.width);
    }
    return notes.empty() ? "" : '\n' + notes;
}

std::string providers_text(const LibraryListing& listing) {
    const std::string symbol = printable(*listing.request.symbol);
    if (listing.providers.empty()) {
        return "No loaded object exports " + symbol +
               ". C++ and Fortran names are spelled as nm -D shows them.\n";
    }
    std::string text;
    for (const SymbolProviders& providers : listing.providers) {
        text += symbol + " on " + printable(name_ranks(*listing.census, providers.ranks)) + '\n';
        for (const LoadedObject* object : providers.objects) {
            text += object == providers.objects.front() ? "  provided by  " : "  shadows      ";
            text += printable(object->module.path) +
                    (object->dlopened ? "  (dlopened: its own handle finds its own)\n" : "\n");
        }
    }
    return text;
}

}  // namespace

std::string listing_text(const LibraryListing& listing, const TextStyle& style) {
    const std::string& match = listing.request.match;
    std::string text;
    if (listing.request.symbol) {
        text = providers_text(listing);
    } else if (listing.rows.empty()) {
        text = match.empty() ? "No library was recorded.\n"
                             : "No loaded library matches '" + printable(match) + "'.\n";
    } else {
        text = rows_text(listing, style);
    }
    text += listing_notes(listing, style);
    for (const Problem& warning : listing.warnings) text += '\n' + format_warning(warning, style);
    return text;
}

}  // namespace mpiprof
