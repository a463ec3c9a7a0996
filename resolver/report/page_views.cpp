#include "resolver/report/page_views.hpp"

#include <algorithm>
#include <cmath>

#include "resolver/report/source_text.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t longest_page_name = 400;
constexpr std::size_t longest_page_line = 200;
constexpr std::uint32_t context_lines = 2;

/// The total that a row must exceed for at most `limit` rows to be left.
Cost cost_to_exceed(const std::vector<TreeRow>& rows, std::size_t limit) {
    if (rows.size() <= limit) return 0;
    std::vector<Cost> totals;
    for (const TreeRow& row : rows) totals.push_back(row.total);
    std::ranges::nth_element(totals, totals.begin() + static_cast<std::ptrdiff_t>(limit), std::greater{});
    return totals[limit];
}

}  // namespace

Json split_json(const std::optional<Split>& split) {
    if (!split) return nullptr;
    return {{"total", split->total},
            {"compute", split->compute()},
            {"mpi", split->mpi},
            {"openmp", split->openmp_wait},
            {"startup", split->startup}};
}

std::size_t PageViews::index_of(FunctionId function) {
    const auto [entry, is_new] = indexes_.try_emplace(function, functions_.size());
    if (is_new) {
        const Function& named = report_.symbols.functions[function];
        functions_.push_back(
            {{"name", shorten_name(printable(named.name), longest_page_name)},
             {"module", printable(short_module(report_.profile, named.module))},
             {"file", printable(short_source(report_.symbols, named.file, 0))},
             {"line", named.line},
             {"mark", trust_mark(report_.symbols, function)},
             {"mpi", roles_[function] == Role::mpi_call || roles_[function] == Role::mpi_inside}});
    }
    return entry->second;
}

Json PageViews::function_rows(const Summary& summary, std::size_t limit) {
    Json rows = Json::array();
    for (const FunctionCost& cost : summary.functions) {
        // Beyond the hottest, those are kept under which much happens, such as main.
        if (rows.size() >= limit && cost.total.value_or(0) <= summary.cost.total / 50) continue;
        Json row{{"function", index_of(cost.function)}, {"self", cost.self}, {"total", or_null(cost.total)}};
        if (cost.spread && summary.ranks.size() > 1) {
            const auto [min, mean, max, max_rank] = *cost.spread;
            row.update({{"min", min}, {"mean", std::llround(mean)}, {"max", max}, {"slowest", max_rank}});
        }
        rows.push_back(std::move(row));
    }
    return rows;
}

Json PageViews::line_rows(const Summary& summary, std::size_t limit) {
    Json rows = Json::array();
    for (const LineCost& cost : summary.lines) {
        const auto [function, file, line] = cost.line;
        if (!file || line == 0) continue;
        const QuotedFile first{files_.size(), report_.symbols.functions[function].module};
        QuotedFile& quoted = files_.try_emplace(file, first).first->second;
        quoted.lines.insert(line);
        rows.push_back(
            {{"function", index_of(function)}, {"file", quoted.index}, {"line", line}, {"self", cost.self}});
        if (rows.size() == limit) break;
    }
    return rows;
}

Json PageViews::tree_rows(const Summary& summary, std::size_t limit) {
    const Cost least = cost_to_exceed(summary.tree, limit);
    Json rows = Json::array();
    for (const TreeRow& row : summary.tree) {
        if (row.total > least)
            rows.push_back({row.function ? Json(index_of(row.function)) : Json(), row.depth, row.total});
    }
    return rows;
}

/// The tree of a profile of arcs holds each call once.
Json PageViews::call_rows(const Summary& summary, std::size_t limit) {
    const Cost least = cost_to_exceed(summary.tree, limit);
    Json rows = Json::array();
    std::vector<FunctionId> path;
    for (const TreeRow& row : summary.tree) {
        path.resize(row.depth);
        if (row.total > least && !path.empty()) {
            rows.push_back(
                {{"caller", index_of(path.back())}, {"callee", index_of(row.function)}, {"cost", row.total}});
        }
        path.push_back(row.function);
    }
    return rows;
}

Json PageViews::mpi_site_rows(const Summary& summary, std::size_t limit) {
    Json rows = Json::array();
    for (const auto& [call, site] : dearest_mpi_sites(summary)) {
        const std::optional<Frame>& caller = site->caller;
        rows.push_back(
            {{"name", call->name},
             {"caller", caller ? Json(index_of(caller->function)) : Json()},
             {"source", caller ? printable(short_source(report_.symbols, caller->file, caller->line)) : ""},
             {"calls", or_null(site->amounts.calls)},
             {"cost", site->amounts.cost},
             {"wall", or_null(site->amounts.wall_ns)}});
        if (rows.size() == limit) break;
    }
    return rows;
}

Json PageViews::view(const Summary& summary, const PageLimits& limits) {
    const CostShape shape = report_.profile.shape;
    return {{"cost", split_json(summary.cost)},
            {"wall", split_json(summary.wall)},
            {"functions", function_rows(summary, limits.functions)},
            {"lines", line_rows(summary, limits.lines)},
            {"tree", shape == CostShape::stacks ? tree_rows(summary, limits.tree_rows) : Json::array()},
            {"calls", shape == CostShape::arcs ? call_rows(summary, limits.tree_rows) : Json::array()},
            {"mpiSites", mpi_site_rows(summary, limits.mpi_sites)}};
}

Json PageViews::files() const {
    std::vector<Json> files(files_.size());
    for (const auto& [id, quoted] : files_) {
        const std::string& path = report_.symbols.files[id].path;
        const SourceText source = read_source(path, report_.profile.modules[quoted.module], report_.search);
        std::map<std::string, std::string> text;
        for (const std::uint32_t hot : quoted.lines) {
            const std::size_t last = std::min(std::size_t{hot} + context_lines, source.lines.size());
            for (std::size_t line = hot - std::min(hot - 1, context_lines); line <= last; ++line) {
                text[std::to_string(line)] = elide(source.lines[line - 1], longest_page_line);
            }
        }
        files[quoted.index] = {{"path", printable(path)}, {"remark", source.remark}, {"text", text}};
    }
    return files;
}

}  // namespace mpiprof
