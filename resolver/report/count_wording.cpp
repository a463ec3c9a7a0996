#include "resolver/report/count_wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

std::string_view name_of(FigureUnit unit) {
    switch (unit) {
        case FigureUnit::nanoseconds: return "ns";
        case FigureUnit::ratio: return "ratio";
        case FigureUnit::share: return "share";
        case FigureUnit::events: break;
    }
    return "events";
}

std::string figure_text(const Figure& figure, std::optional<double> value, Digits digits) {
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

std::vector<std::size_t> counted_figures(const Counts& counts) {
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < counts.program.figures.size(); ++i) {
        const auto has_it = [i](const CountedScope& scope) { return scope.figures[i].total.has_value(); };
        if (has_it(counts.program) || std::ranges::any_of(counts.regions, has_it)) places.push_back(i);
    }
    return places;
}

std::string count_state(const Counts& counts, std::size_t rank) {
    if (counts.ranks[rank].is_complete) return "";
    return counts.program.figures[0].by_rank[rank] ? "partial" : "missing";
}

std::optional<double> region_imbalance(const Counts& counts, const CountedScope& region) {
    const auto& spread = region.figures.front().spread;
    if (counts.ranks.size() < 2 || !spread || spread->mean <= 0) return std::nullopt;
    return spread->max / spread->mean;
}

bool has_threaded_regions(const Counts& counts) {
    return std::ranges::any_of(counts.regions, [](const CountedScope& region) {
        return region.threads > ranks_with(region.figures.front());
    });
}

std::string counts_caption(const Counts& counts) {
    std::string caption = counts.repetitions > 1
                              ? "Medians of " + count_of(counts.repetitions, "repetition") +
                                    ", with the least and the most of them"
                              : "Counts";
    if (counts.ranks.size() > 1)
        caption += "; min, mean and max are over ranks, and the total wall time is the longest";
    return caption;
}

std::vector<std::string> count_explanations(const Counts& counts) {
    const auto any_figure = [&](auto holds) {
        const auto in_scope = [&](const CountedScope& scope) {
            return std::ranges::any_of(scope.figures, holds);
        };
        return in_scope(counts.program) || std::ranges::any_of(counts.regions, in_scope);
    };
    std::vector<std::string> sentences;
    if (any_figure(&Figure::is_multiplexed)) {
        sentences.emplace_back(
            "~ marks an estimate: the events took turns on the CPU's counters, and were scaled to the whole time. For exact counts, give -e fewer.");
    }
    if (any_figure(&Figure::user_only)) {
        sentences.emplace_back(
            "User mode: what the kernel did for the program is not counted. Root can allow that with kernel.perf_event_paranoid=1.");
    }
    return sentences;
}

std::string short_region_note(std::span<const CountedScope> regions) {
    const auto is_mostly_marks = [](const Figure& figure) {
        return figure.overhead > figure.total.value_or(0);
    };
    std::vector<std::string> names;
    for (const CountedScope& region : regions) {
        if (std::ranges::any_of(region.figures, is_mostly_marks))
            names.push_back(printable(own_name(region)));
    }
    if (names.empty()) return "";
    return "In " + join(names, ", ") +
           ", the marks cost more than the work, so what is left is rough. Mark larger pieces.";
}

std::string first_repetition_note(const JobDescription& job) {
    if (job.tool == "stat") return "";
    return "The rest is of the first repetition. The others are runs of their own, in " +
           shell_quote(job.run_directory + "/repeats") + '.';
}

}  // namespace mpiprof
