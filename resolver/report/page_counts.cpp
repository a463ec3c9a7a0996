#include "resolver/report/page_counts.hpp"

#include <fmt/format.h>

#include "resolver/report/count_wording.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_regions_on_page = 1000;
constexpr std::size_t most_cells_of_single_ranks = 50'000;  // about a megabyte

Json number_cell(double value, const std::string& text) {
    return Json::array({value, text});
}

Json whole_cell(std::uint64_t number) {
    return number_cell(static_cast<double>(number), format_count(static_cast<std::int64_t>(number)));
}

Json count_cell(const Figure& figure, std::optional<double> value, Digits digits = Digits::three) {
    return Json::array({or_null(value), figure_text(figure, value, digits)});
}

Json rank_cell(RankNumber rank) {
    return number_cell(rank, std::to_string(rank));
}

/// No-break spaces show how deep it lies.
std::string indented_name(const CountedScope& region) {
    std::string name;
    for (std::size_t depth = 1; depth < region.path.size(); ++depth) name += "\u00a0\u00a0";
    return name + printable(own_name(region));
}

class CountTables {
public:
    explicit CountTables(const Counts& counts) : counts_{counts} {}

    Json job() const {
        Json rows = Json::array();
        for (const Figure& figure : counts_.program.figures) {
            if (figure.is_ratio() && !figure.total) continue;
            Json row = Json::array({printable(figure.name), count_cell(figure, figure.total, Digits::all),
                                    repetition_range(figure)});
            if (const auto& spread = figure.spread; spread && counts_.ranks.size() > 1) {
                for (const double value : {spread->min, spread->mean, spread->max})
                    row.push_back(count_cell(figure, value));
                row.push_back(rank_cell(spread->max_rank));
            } else {
                row.insert(row.end(), 4, "");
            }
            row.push_back(figure_notes(figure));
            rows.push_back(std::move(row));
        }
        return {{"caption", counts_caption(counts_)},
                {"titles", {"event", "total", "repetitions", "min", "mean", "max", "rank", "note"}},
                {"rows", std::move(rows)}};
    }

    Json ranks() const {
        Json rows = Json::array();
        for (std::size_t i = 0; i < counts_.ranks.size(); ++i) {
            const CountedRank& rank = counts_.ranks[i];
            rows.push_back(with_figures(
                {rank_cell(rank.number), printable(rank.host), count_state(counts_, i)}, counts_.program, i));
        }
        return {{"caption", counts_.repetitions > 1 ? "The whole program by rank, as medians"
                                                    : "The whole program by rank"},
                {"titles", titles({"rank", "host", "data"})},
                {"rows", std::move(rows)}};
    }

    Json regions() const {
        const bool has_threads = has_threaded_regions(counts_);
        Json rows = Json::array();
        for (const CountedScope& region : regions_) {
            const Figure& time = region.figures.front();
            const std::optional<double> imbalance = region_imbalance(counts_, region);
            Json row = with_figures({indented_name(region), whole_cell(region.calls),
                                     counts_.ranks.size() > 1 ? whole_cell(ranks_with(time)) : Json(""),
                                     has_threads ? whole_cell(region.threads) : Json("")},
                                    region, std::nullopt);
            row.push_back(repetition_range(time));
            row.push_back(imbalance ? number_cell(*imbalance, fmt::format("{:.2f}", *imbalance)) : Json(""));
            row.push_back(imbalance && time.spread ? rank_cell(time.spread->max_rank) : Json(""));
            rows.push_back(std::move(row));
        }
        std::vector<std::string> all = titles({"region", "calls", "ranks", "threads"});
        all.insert(all.end(), {"time's repetitions", "time's max/mean", "slowest rank"});
        return {{"caption", regions_caption}, {"titles", all}, {"rows", std::move(rows)}};
    }

    /// By the ranks' numbers, for as many as fit.
    Json regions_by_rank() const {
        Json tables = Json::object();
        const std::size_t cells = regions_.size() * (columns_.size() + 1);
        for (std::size_t i = 0; i < counts_.ranks.size() && cells * (i + 1) <= most_cells_of_single_ranks;
             ++i) {
            if (regions_.empty()) break;
            Json rows = Json::array();
            for (const CountedScope& region : regions_)
                rows.push_back(with_figures(Json::array_t(1, indented_name(region)), region, i));
            tables[std::to_string(counts_.ranks[i].number)] = {
                {"caption", regions_caption}, {"titles", titles({"region"})}, {"rows", std::move(rows)}};
        }
        return tables;
    }

    std::vector<std::string> notes(const JobDescription& job) const {
        std::vector<std::string> sentences = count_explanations(counts_);
        sentences.push_back(short_region_note(regions_));
        if (regions_.size() < counts_.regions.size()) {
            sentences.push_back(
                fmt::format("These are the first {} regions; mpiprof report --top=0 shows all {}.",
                            regions_.size(), counts_.regions.size()));
        }
        sentences.push_back(printable(first_repetition_note(job)));
        std::erase(sentences, "");
        return sentences;
    }

private:
    std::vector<std::string> titles(std::vector<std::string> first) const {
        for (const std::size_t i : columns_) first.push_back(printable(counts_.program.figures[i].name));
        return first;
    }

    /// `rank` is a place in Counts::ranks; without one the figures are the totals.
    Json with_figures(Json::array_t row, const CountedScope& scope, std::optional<std::size_t> rank) const {
        for (const std::size_t i : columns_) {
            const Figure& figure = scope.figures[i];
            row.push_back(count_cell(figure, rank ? figure.by_rank[*rank] : figure.total));
        }
        return row;
    }

    const Counts& counts_;
    std::vector<std::size_t> columns_ = counted_figures(counts_);
    std::span<const CountedScope> regions_ = first_rows(counts_.regions, most_regions_on_page);
};

}  // namespace

Json page_counts(const Report& report) {
    if (!report.tool_results.counts) return nullptr;
    const CountTables tables{*report.tool_results.counts};
    return {{"job", tables.job()},
            {"ranks", tables.ranks()},
            {"regions", tables.regions()},
            {"regionsByRank", tables.regions_by_rank()},
            {"notes", tables.notes(report.profile.job)}};
}

}  // namespace mpiprof
