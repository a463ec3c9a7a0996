#include "resolver/report/count_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "resolver/text/text_table.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t default_counted_ranks = 8;
constexpr std::size_t default_regions = 40;

enum class Digits { all, three };

std::string figure_text(const Figure& figure, std::optional<double> value, Digits digits = Digits::three) {
    if (!value) return figure.unavailable.empty() ? "-" : "unavailable";
    const std::string mark = figure.is_multiplexed() ? "~" : "";
    switch (figure.unit) {
        case FigureUnit::nanoseconds: return mark + format_duration(std::llround(*value));
        case FigureUnit::ratio: return mark + fmt::format("{:.2f}", *value);
        case FigureUnit::share: return mark + fmt::format("{:.2f}%", 100 * *value);
        case FigureUnit::events: break;
    }
    return mark + (digits == Digits::all ? format_count(std::llround(*value)) : format_rounded(*value));
}

/// How far the repetitions lie below and above their median.
std::string repetition_range(const Figure& figure) {
    const double median = figure.total.value_or(0);
    if (figure.by_repetition.size() < 2 || median == 0) return "";
    const auto [least, most] = std::ranges::minmax(figure.by_repetition);
    return '-' + format_percent(median - least, median) + " +" + format_percent(most - median, median);
}

std::string own_name(const CountedScope& region) {
    return region.path.back().empty() ? "(no name)" : region.path.back();
}

std::size_t ranks_with(const Figure& figure) {
    return figure.by_rank.size() -
           static_cast<std::size_t>(std::ranges::count(figure.by_rank, std::optional<double>{}));
}

std::string figure_notes(const Figure& figure) {
    std::vector<std::string> notes;
    if (!figure.total) return "";
    if (ranks_with(figure) < figure.by_rank.size())
        notes.push_back(fmt::format("{} of {}", ranks_with(figure), count_of(figure.by_rank.size(), "rank")));
    if (figure.is_multiplexed() && !figure.is_ratio())
        notes.push_back("scaled from " + format_percent(figure.running, 1));
    if (figure.user_only) notes.emplace_back("user mode");
    return join(notes, ", ");
}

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
        if (!is_counting_run)
            parts.back() +=
                line("The rest is of the first repetition. The others are runs of their own, in " +
                     shell_quote(report_.profile.job.run_directory + "/repeats") + '.');
        return join(parts, "\n");
    }

private:
    using enum Column::Kind;

    bool has_many_ranks() const { return counts_.ranks.size() > 1; }
    bool is_by_rank() const { return report_.summary.view.by == Grouping::rank; }
    std::string line(const std::string& sentence) const { return wrap(sentence, report_.style.width); }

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
        return job_caption() + format_table(table, report_.style) + explanations();
    }

    std::string job_caption() const {
        std::string caption = counts_.repetitions > 1
                                  ? "Medians of " + count_of(counts_.repetitions, "repetition") +
                                        ", with the least and the most of them"
                                  : "Counts";
        if (has_many_ranks())
            caption += "; min, mean and max are over ranks, and the total wall time is the longest";
        return line(caption + ':');
    }

    std::string explanations() const {
        const auto any_figure = [&](auto holds) {
            const auto in_scope = [&](const CountedScope& scope) {
                return std::ranges::any_of(scope.figures, holds);
            };
            return in_scope(counts_.program) || std::ranges::any_of(counts_.regions, in_scope);
        };
        std::string sentences;
        if (any_figure(&Figure::is_multiplexed)) {
            sentences += line(
                "~ marks an estimate: the events took turns on the CPU's counters, and were scaled to the whole time. For exact counts, give -e fewer.");
        }
        if (any_figure(&Figure::user_only)) {
            sentences += line(
                "User mode: what the kernel did for the program is not counted. Root can allow that with kernel.perf_event_paranoid=1.");
        }
        return sentences;
    }

    /// Calls `add` with the place of each figure that the job has.
    template <class Add>
    void for_each_column(const Add& add) const {
        for (std::size_t i = 0; i < counts_.program.figures.size(); ++i) {
            const auto has_it = [i](const CountedScope& scope) { return scope.figures[i].total.has_value(); };
            if (has_it(counts_.program) || std::ranges::any_of(counts_.regions, has_it)) add(i);
        }
    }

    std::string rank_table(const CountedScope& scope) const {
        TextTable table{.columns = {{"rank", number}, {"host", text}, {"data"}}};
        for_each_column([&](std::size_t i) {
            table.columns.push_back({printable(scope.figures[i].name), number});
        });
        const std::span shown = top_rows(report_, counts_.ranks, is_by_rank() ? 0 : default_counted_ranks);
        for (std::size_t row = 0; row < shown.size(); ++row) {
            const char* const state = shown[row].is_complete                    ? ""
                                      : counts_.program.figures[0].by_rank[row] ? "partial"
                                                                                : "missing";
            std::vector<std::string>& cells = table.rows.emplace_back(
                std::vector<std::string>{std::to_string(shown[row].number), shown[row].host, state});
            for_each_column([&](std::size_t i) {
                cells.push_back(figure_text(scope.figures[i], scope.figures[i].by_rank[row]));
            });
        }
        const bool is_cut = shown.size() < counts_.ranks.size() && !is_by_rank();
        return folded_table(table, report_.style) +
               (is_cut ? line("--by=rank shows all " + count_of(counts_.ranks.size(), "rank") + '.') : "");
    }

    std::vector<std::string> region_cells(const CountedScope& region) const {
        const Figure& time = region.figures.front();
        const auto& spread = time.spread;
        const bool has_spread = has_many_ranks() && spread && spread->mean > 0;
        const bool has_threads = std::ranges::any_of(counts_.regions, [](const CountedScope& other) {
            return other.threads > ranks_with(other.figures.front());
        });
        std::vector<std::string> cells{std::string(2 * (region.path.size() - 1), ' ') + own_name(region),
                                       format_count(static_cast<std::int64_t>(region.calls)),
                                       has_many_ranks() ? std::to_string(ranks_with(time)) : "",
                                       has_threads ? std::to_string(region.threads) : "",
                                       figure_text(time, time.total),
                                       repetition_range(time),
                                       has_spread ? fmt::format("{:.2f}", spread->max / spread->mean) : "",
                                       has_spread ? std::to_string(spread->max_rank) : ""};
        for_each_column([&](std::size_t i) {
            if (i > 0) cells.push_back(figure_text(region.figures[i], region.figures[i].total));
        });
        return cells;
    }

    std::string short_region_note() const {
        const auto is_mostly_marks = [](const Figure& figure) {
            return figure.overhead > figure.total.value_or(0);
        };
        std::vector<std::string> names;
        for (const CountedScope& region : top_rows(report_, counts_.regions, default_regions)) {
            if (std::ranges::any_of(region.figures, is_mostly_marks))
                names.push_back(printable(own_name(region)));
        }
        if (names.empty()) return "";
        return line("In " + join(names, ", ") +
                    ", the marks cost more than the work, so what is left is rough. Mark larger pieces.");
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
        for_each_column([&](std::size_t i) {
            if (i > 0) table.columns.push_back({printable(figures[i].name), number});
        });
        for (const CountedScope& region : top_rows(report_, counts_.regions, default_regions))
            table.rows.push_back(region_cells(region));
        const bool is_cut = table.rows.size() < counts_.regions.size();
        return line("Regions, with those inside them and without the cost of measuring:") +
               folded_table(table, report_.style) + short_region_note() +
               (is_cut ? line("--top=0 shows all " + count_of(counts_.regions.size(), "region") + '.') : "");
    }

    const Report& report_;
    const Counts& counts_;
};

}  // namespace

std::string_view name_of(FigureUnit unit) {
    switch (unit) {
        case FigureUnit::nanoseconds: return "ns";
        case FigureUnit::ratio: return "ratio";
        case FigureUnit::share: return "share";
        case FigureUnit::events: break;
    }
    return "events";
}

std::string count_section(const Report& report, const Counts& counts) {
    return CountText{report, counts}.all();
}

}  // namespace mpiprof
