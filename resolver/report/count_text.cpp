#include "resolver/report/count_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "resolver/report/count_wording.hpp"
#include "resolver/report/text_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t default_counted_ranks = 8;
constexpr std::size_t default_regions = 40;

/// Where the columns do not fit side by side, they go on in a further table that repeats the first.
std::string folded_table(const TextTable& table, const TextStyle& style) {
    constexpr std::size_t gap = 2;
    const auto width_of = [&](std::size_t column) {
        std::size_t width = 0;
        for (const auto& row : table.rows) width = std::max(width, text_width(printable(row[column])));
        return width == 0 ? 0 : gap + std::max(width, table.columns[column].title.size());
    };
    std::vector<TextTable> parts;
    std::size_t used = 0;
    for (std::size_t column = 1; column < table.columns.size(); ++column) {
        if (parts.empty() || used + width_of(column) > style.width + gap) {
            TextTable& part = parts.emplace_back(TextTable{.columns = {table.columns.front()}});
            for (const auto& row : table.rows) part.rows.push_back({row.front()});
            used = std::min(width_of(0), style.width / 2);
        }
        used += width_of(column);
        parts.back().columns.push_back(table.columns[column]);
        for (std::size_t row = 0; row < table.rows.size(); ++row)
            parts.back().rows[row].push_back(table.rows[row][column]);
    }
    std::string text;
    for (const TextTable& part : parts) text += format_table(part, style);
    return text;
}

class CountText {
public:
    CountText(const Report& report, const Counts& counts) : report_{report}, counts_{counts} {}

    std::string all() const {
        std::vector<std::string> parts{job_table()};
        const bool is_counting_run = report_.profile.job.tool == "stat";
        if (has_many_ranks() && is_counting_run) parts.push_back(rank_table(counts_.program));
        if (!counts_.regions.empty()) parts.push_back(region_table());
        for (const CountedScope& region : top_rows(report_, counts_.regions, default_regions)) {
            if (has_many_ranks() && is_by_rank())
                parts.push_back(line("Region " + printable(join(region.path, "/")) + ':') +
                                rank_table(region));
        }
        parts.back() += line(first_repetition_note(report_.profile.job));
        return join(parts, "\n");
    }

private:
    using enum Column::Kind;

    bool has_many_ranks() const { return counts_.ranks.size() > 1; }
    bool is_by_rank() const { return report_.summary.view.by == Grouping::rank; }
    std::string line(const std::string& sentence) const {
        return sentence.empty() ? "" : wrap(sentence, report_.style.width);
    }

    std::string job_table() const {
        TextTable table{.columns = {{"event", text},
                                    {"total", number},
                                    {"repetitions", number},
                                    {"min", number, 3},
                                    {"mean", number, 1},
                                    {"max", number, 2},
                                    {"rank", number, 4},
                                    {"note", text, 0, Ink::faint}}};
        for (const Figure& figure : counts_.program.figures) {
            if (figure.is_ratio() && !figure.total) continue;
            std::vector<std::string>& cells = table.rows.emplace_back(std::vector{
                figure.name, figure_text(figure, figure.total, Digits::all), repetition_range(figure)});
            if (const auto& spread = figure.spread; spread && has_many_ranks()) {
                cells.insert(cells.end(),
                             {figure_text(figure, spread->min), figure_text(figure, spread->mean),
                              figure_text(figure, spread->max), std::to_string(spread->max_rank)});
            }
            cells.resize(table.columns.size() - 1);
            cells.push_back(figure_notes(figure));
        }
        std::string lines = line(counts_caption(counts_) + ':') + format_table(table, report_.style);
        for (const std::string& sentence : count_explanations(counts_)) lines += line(sentence);
        return lines;
    }

    std::string rank_table(const CountedScope& scope) const {
        TextTable table{.columns = {{"rank", number}, {"host", text}, {"data"}}};
        for (const std::size_t i : columns_) {
            table.columns.push_back({printable(scope.figures[i].name), number});
        }
        const std::span shown = top_rows(report_, counts_.ranks, is_by_rank() ? 0 : default_counted_ranks);
        for (std::size_t row = 0; row < shown.size(); ++row) {
            std::vector<std::string>& cells = table.rows.emplace_back(std::vector<std::string>{
                std::to_string(shown[row].number), shown[row].host, count_state(counts_, row)});
            for (const std::size_t i : columns_) {
                cells.push_back(figure_text(scope.figures[i], scope.figures[i].by_rank[row]));
            }
        }
        const bool is_cut = shown.size() < counts_.ranks.size() && !is_by_rank();
        return folded_table(table, report_.style) +
               (is_cut ? line("--by=rank shows all " + count_of(counts_.ranks.size(), "rank") + '.') : "");
    }

    std::vector<std::string> region_cells(const CountedScope& region) const {
        const Figure& time = region.figures.front();
        const std::optional<double> imbalance = region_imbalance(counts_, region);
        std::vector<std::string> cells{std::string(2 * (region.path.size() - 1), ' ') + own_name(region),
                                       format_count(static_cast<std::int64_t>(region.calls)),
                                       has_many_ranks() ? std::to_string(ranks_with(time)) : "",
                                       has_threads_ ? std::to_string(region.threads) : "",
                                       figure_text(time, time.total),
                                       repetition_range(time),
                                       imbalance ? fmt::format("{:.2f}", *imbalance) : "",
                                       imbalance && time.spread ? std::to_string(time.spread->max_rank) : ""};
        for (const std::size_t i : columns_) {
            if (i > 0) cells.push_back(figure_text(region.figures[i], region.figures[i].total));
        }
        return cells;
    }

    std::string region_table() const {
        const std::vector<Figure>& figures = counts_.program.figures;
        TextTable table{.columns = {{"region", text},
                                    {"calls", number},
                                    {"ranks", number},
                                    {"threads", number},
                                    {figures.front().name, number},
                                    {"repetitions", number},
                                    {"max/mean", number},
                                    {"rank", number}}};
        for (const std::size_t i : columns_) {
            if (i > 0) table.columns.push_back({printable(figures[i].name), number});
        }
        for (const CountedScope& region : top_rows(report_, counts_.regions, default_regions))
            table.rows.push_back(region_cells(region));
        const bool is_cut = table.rows.size() < counts_.regions.size();
        return line(std::string{regions_caption} + ':') + folded_table(table, report_.style) +
               line(short_region_note(top_rows(report_, counts_.regions, default_regions))) +
               (is_cut ? line("--top=0 shows all " + count_of(counts_.regions.size(), "region") + '.') : "");
    }

    const Report& report_;
    const Counts& counts_;
    std::vector<std::size_t> columns_ = counted_figures(counts_);
    bool has_threads_ = has_threaded_regions(counts_);
};

}  // namespace

std::string count_section(const Report& report, const Counts& counts) {
    return CountText{report, counts}.all();
}

}  // namespace mpiprof
