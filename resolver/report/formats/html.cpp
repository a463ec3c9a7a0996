// The report for a browser: one file with the page's sources and the sections as data, which needs no server
// and no network. It is pruned so that it stays small at any number of ranks.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "resolver/parallel/parallel_for.hpp"
#include "resolver/report/report.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_page_text = 400;
constexpr std::size_t most_findings_on_page = 20;
constexpr std::size_t longest_source_line = 200;
constexpr std::uint32_t context_lines = 2;

/// How many rows a table keeps: always the most expensive.
struct PageLimits {
    std::size_t rows;
    std::size_t lines;
    std::size_t frames;
};
constexpr PageLimits job_limits{.rows = 1000, .lines = 3000, .frames = 5000};
constexpr PageLimits rank_limits{.rows = 300, .lines = 500, .frames = 1500};

std::string printable_lines(std::string_view text) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
    return join(lines, "\n");
}

bool is_tree(const DataTable& table) {
    return table.widget == Widget::call_tree || table.widget == Widget::call_graph;
}

/// Beyond the limit, a row stays if it has a large share of something, as main has of the total cost.
std::vector<std::size_t> kept_rows(const DataTable& table, const PageLimits& limits) {
    std::vector<std::size_t> rows = table.rows_for_people();
    if (is_tree(table)) {
        const Cost least = nth_largest_total(table, limits.frames);
        const Column& total = table.column("total");
        std::erase_if(rows, [&](std::size_t row) { return total.cell(row).value <= least; });
        return rows;
    }
    const std::size_t limit = table.widget == Widget::source_lines ? limits.lines : limits.rows;
    if (rows.size() <= limit || std::ranges::count(table.columns, Unit::rank, &Column::unit) != 0)
        return rows;
    const auto is_small = [&](std::size_t row) {
        return std::ranges::none_of(table.columns, [&](const Column& column) {
            return column.unit == Unit::share && column.cell(row).value > column.whole / 50;
        });
    };
    rows.erase(std::remove_if(rows.begin() + static_cast<std::ptrdiff_t>(limit), rows.end(), is_small),
               rows.end());
    return rows;
}

/// The scripts in page/ read this data, which is no stable interface. Each text of a cell is stored once.
class PageData {
public:
    explicit PageData(const Report& report) : report_{report} {}

    Json document() {
        Json findings = Json::array();
        const std::vector<const Finding*> found = report_.findings();
        for (const Finding* finding : first_rows(found, most_findings_on_page))
            findings.push_back(problem(finding->problem, finding->evidence));
        if (found.size() > findings.size())
            cuts_.push_back(fmt::format("{} of {}", findings.size(), count_of(found.size(), "finding")));
        for (const Problem& warning : report_.other_warnings()) findings.push_back(problem(warning, {}));
        Json all = sections(report_);
        std::string pruned =
            cuts_.empty() ? "" : "To stay small, this page keeps " + join(cuts_, ", ") + ". ";
        limits_ = rank_limits;
        return {
            {"title", report_.title.empty() ? "Profile" : elide(printable(report_.title), longest_page_text)},
            {"subtitle", printable(report_.subtitle)},
            {"findings", std::move(findings)},
            {"without_findings", found.empty() ? report_.without_findings : ""},
            {"sections", std::move(all)},
            {"pruned", pruned + what_ranks_lack()},
            {"ranks", ranks()},
            {"sources", sources()},
            {"texts", texts_}};
    }

private:
    Json problem(const Problem& problem, std::span<const Block> evidence) {
        return {{"what", printable_lines(problem.what)},
                {"cause", printable_lines(problem.cause)},
                {"remedy", printable_lines(problem.remedy)},
                {"blocks", blocks(evidence)}};
    }

    Json sections(const Report& report) {
        Json list = Json::array();
        for (const Section& section : report.sections) {
            list.push_back({{"key", section.key},
                            {"title", section.title},
                            {"opens", section.opens_report},
                            {"blocks", blocks(section.blocks)}});
        }
        return list;
    }

    Json blocks(std::span<const Block> all) {
        Json list = Json::array();
        for (const Block& block : all) {
            if (const auto* const sentence = std::get_if<Note>(&block)) {
                list.push_back(note(*sentence));
            } else if (const auto& data = std::get<DataTable>(block); data.widget != Widget::hidden) {
                if (const auto rows = kept_rows(data, limits_); !rows.empty())
                    list.push_back(table(data, rows));
            }
        }
        return list;
    }

    static Json note(const Note& note) {
        Json parts = Json::array();
        for (const auto& [key, name, share] : note.parts)
            parts.push_back({{"key", key}, {"name", name}, {"share", share}});
        return {{"widget", "note"},
                {"label", note.label},
                {"text", printable(note.text)},
                {"verbatim", printable_lines(note.verbatim)},
                {"parts", parts},
                {"remark", printable(note.remark)}};
    }

    Json table(const DataTable& table, const std::vector<std::size_t>& rows) {
        static constexpr std::array widgets{"table", "table", "flame",  "calls",
                                            "lines", "heat",  "series", "plot"};
        Json made{{"widget", table.entry ? "entries" : widgets.at(static_cast<std::size_t>(table.widget))},
                  {"caption", printable(table.caption)},
                  {"footnotes", printable_lines(join(table.footnotes, "\n"))},
                  {"usualRows", table.usual_rows.value_or(0)},
                  {"columns", Json::array()},
                  {"rows", Json::array()}};
        if (const std::size_t had = table.rows_for_people().size(); had > rows.size()) {
            cuts_.push_back(fmt::format("{} of {}", format_count(std::ssize(rows)),
                                        count_of(had, table.noun.empty() ? "row" : table.noun)));
        }
        const std::vector<const Column*> columns = table.labelled_columns();
        for (const Column* column : columns) made["columns"].push_back(column_facts(*column));
        for (const std::size_t row : rows)
            made["rows"].push_back(table.entry ? entry(table.entry(row)) : cells(columns, row));
        if (table.function) made["links"] = links(table, rows);
        return made;
    }

    static Json column_facts(const Column& column) {
        static const std::map<Unit, const char*> kinds{{Unit::function, "function"},
                                                       {Unit::text, "text"},
                                                       {Unit::rank, "rank"},
                                                       {Unit::ranks, "ranks"},
                                                       {Unit::share, "share"}};
        return {{"key", column.key},
                {"label", shorten_name(printable(column.label), longest_page_text)},
                {"meaning", column.meaning},
                {"kind", kinds.contains(column.unit) ? kinds.at(column.unit) : ""},
                {"isNumber", is_number(column.unit)},
                {"whole", column.whole},
                {"faint", column.faint}};
    }

    Json entry(const Entry& entry) {
        return {{"title", printable(entry.title)}, {"blocks", blocks(entry.details)}};
    }

    /// A cell is the number of its text; or, where it has a value to sort or filter by, both.
    Json cells(std::span<const Column* const> columns, std::size_t row) {
        Json list = Json::array();
        for (const Column* column : columns) {
            const std::size_t text = text_number(column->text(row), column->unit);
            if (is_number(column->unit)) {
                list.push_back(Json::array({text, column->cell(row).value}));
            } else if (column->unit == Unit::ranks) {
                list.push_back(Json::array({text, format_value(column->cell(row).value, Unit::ranks)}));
            } else {
                list.push_back(text);
            }
        }
        return list;
    }

    std::size_t text_number(const std::string& text, Unit unit = Unit::text) {
        const auto [known, is_new] = text_numbers_.try_emplace(text, texts_.size());
        if (is_new)
            texts_.push_back(
                (unit == Unit::function ? shorten_name : elide)(printable(text), longest_page_text));
        return known->second;
    }

    /// For each row its function. A tree adds depth, caller and whether it is MPI's; lines add file and line.
    Json links(const DataTable& table, const std::vector<std::size_t>& rows) {
        Json list = Json::array();
        std::vector<FunctionId> path;
        for (std::size_t next = 0; const std::size_t row : rows) {
            const auto at = [&](std::string_view key, std::size_t place) {
                return table.column(key).cell(place).value;
            };
            Json& link = list.emplace_back(Json::array({table.function(row).index}));
            if (is_tree(table)) {
                for (; next <= row; ++next) {
                    path.resize(at("depth", next));
                    path.push_back(table.function(next));
                }
                const FunctionId caller = path.size() > 1 ? path.end()[-2] : FunctionId{};
                link.insert(link.end(), {path.size() - 1, caller.index, at("in_mpi", row)});
            } else if (table.widget == Widget::source_lines && !at("file", row).is_null() &&
                       !at("line", row).is_null()) {
                const std::string file = at("file", row);
                quoted_.try_emplace(file, QuotedFile{table.function(row)})
                    .first->second.lines.insert(at("line", row).get<std::uint32_t>());
                link.insert(link.end(), {text_number(file), at("line", row)});
            }
        }
        return list;
    }

    Json ranks() {
        if (report_.ranks.empty()) return Json::array();
        const std::vector<RankId> detailed =
            report_.ranks.size() > 1 ? report_.ranks_in_detail : std::vector<RankId>{};
        const Profile& profile = *report_.profile;
        std::vector<Report> reports(detailed.size());
        parallel_for(detailed.size(), report_.jobs, [&](std::size_t i) {
            View view = report_.view;
            view.ranks = RankSelection::parse(std::to_string(profile.ranks[detailed[i]].number));
            reports[i] = report_.with_view(view);
        });
        Json list = Json::array();
        for (const RankId id : report_.ranks) {
            const Rank& rank = profile.ranks[id];
            Json& made = list.emplace_back(Json{{"number", rank.number},
                                                {"host", printable(rank.host)},
                                                {"data", name_of(rank.data)},
                                                {"spawned", rank.spawned_by.has_value()}});
            if (const auto place = std::ranges::find(detailed, id); place != detailed.end())
                made["sections"] = sections(reports[static_cast<std::size_t>(place - detailed.begin())]);
        }
        return list;
    }

    std::string what_ranks_lack() const {
        if (report_.ranks.size() < 2) return "";
        std::string text =
            fmt::format("A single rank shows at most {} functions, {} lines and {} frames or calls.",
                        rank_limits.rows, rank_limits.lines, rank_limits.frames);
        if (report_.ranks_in_detail.size() == report_.ranks.size()) return text;
        std::vector<RankNumber> numbers;
        for (const RankId id : report_.ranks_in_detail) numbers.push_back(report_.profile->ranks[id].number);
        return text + " Only ranks " + format_ranks(numbers) +
               " have them, chosen from the slowest to the fastest. The others were pruned, and appear only in the tables of ranks.";
    }

    /// By the number of the file's path.
    Json sources() {
        Json files = Json::object();
        for (const auto& [path, quoted] : quoted_) {
            const SourceText source = report_.read_source(quoted.function, path);
            std::map<std::string, std::string> text;
            for (const std::uint32_t hot : quoted.lines) {
                const std::size_t last = std::min(std::size_t{hot} + context_lines, source.lines.size());
                for (std::size_t line = hot - std::min(hot - 1, context_lines); line <= last; ++line)
                    text[std::to_string(line)] = elide(source.lines[line - 1], longest_source_line);
            }
            files[std::to_string(text_number(path))] = {{"remark", source.remark}, {"text", text}};
        }
        return files;
    }

    struct QuotedFile {
        FunctionId function;
        std::set<std::uint32_t> lines;
    };

    const Report& report_;
    PageLimits limits_ = job_limits;
    std::vector<std::string> texts_;
    std::unordered_map<std::string, std::size_t> text_numbers_;
    std::map<std::string, QuotedFile> quoted_;
    std::vector<std::string> cuts_;
};

}  // namespace

std::string html_report(Report& report, const OutputOptions& /*options*/) {
    report.add_further_sections();
    constexpr std::string_view page =
#include "page_source.inc"
        ;
    constexpr std::string_view slot = "%DATA%";
    const std::size_t place = page.find(slot);

    std::string html{page.substr(0, place)};
    for (const char c : format_json(PageData{report}.document(), -1)) {
        // With no "<" left, no name can end the script element or open a comment.
        if (c == '<') {
            html += "\\u003c";
        } else {
            html += c;
        }
    }
    return html += page.substr(place + slot.size());
}

}  // namespace mpiprof
