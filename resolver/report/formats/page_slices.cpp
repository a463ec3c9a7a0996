#include "resolver/report/formats/page_slices.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

Json lane_record(const Lane& lane) {
    Json parts = Json::array();
    for (const Lane::Part& part : lane.parts)
        parts.push_back({{"key", part.key}, {"name", part.name}, {"values", part.values}});
    return {{"ranks", format_ranks(lane.ranks)},
            {"count", lane.ranks.size()},
            {"isOutlier", lane.is_outlier},
            {"parts", std::move(parts)}};
}

Json track_record(const Track& track) {
    static constexpr std::array kinds{"level", "amount", "region"};  // as in Track::Kind
    return {{"label", printable(track.label)},
            {"kind", kinds.at(static_cast<std::size_t>(track.kind))},
            {"unit", page_name_of(track.unit)},
            {"ranks", track.ranks},
            {"sum", track.sum},
            {"highest", track.highest},
            {"highestRank", track.highest_rank}};
}

/// In a tree, each frame comes after its caller.
std::vector<std::size_t> by_falling_cost(std::span<const Column* const> columns,
                                         std::vector<std::size_t> rows) {
    std::map<std::size_t, Cost> costs;
    for (const std::size_t row : rows) {
        for (const Column* column : columns) {
            const Json value = column->cell(row).value;
            if (value.is_number()) costs[row] = std::max(costs[row], value.get<Cost>());
        }
    }
    std::ranges::stable_sort(rows, std::greater{}, [&](std::size_t row) { return costs[row]; });
    return rows;
}

/// By row.
using ColumnSlices = std::map<std::size_t, std::vector<SliceCost>>;

Json packed_column(const ColumnSlices& rows) {
    Cost step = 0;
    for (const auto& [row, costs] : rows) {
        for (const SliceCost& entry : costs) step = std::gcd(step, entry.cost);
    }
    step = std::max<Cost>(step, 1);
    Json lists = Json::array();
    for (const auto& [row, costs] : rows) {
        Json& list = lists.emplace_back(Json::array());
        std::int64_t next = 0;
        for (const auto& [slice, cost] : costs) {
            if (slice > next) list.push_back(next - slice);
            list.push_back(cost / step);
            next = std::int64_t{slice} + 1;
        }
    }
    return {{"step", step}, {"rows", std::move(lists)}};
}

const DataTable* find_tree(std::span<const Section> sections) {
    for (const Section& section : sections) {
        for (const Block& block : section.blocks) {
            const auto* const table = std::get_if<DataTable>(&block);
            if (table != nullptr && table->key == "tree") return table;
        }
    }
    return nullptr;
}

}  // namespace

const char* page_name_of(Unit unit) {
    static constexpr std::array names{"word", "text",  "function", "path",        "ranks", "nested", "rank",
                                      "id",   "count", "amount",   "nanoseconds", "bytes", "share",  "ratio"};
    static_assert(names.size() == static_cast<std::size_t>(Unit::ratio) + 1);
    return names.at(static_cast<std::size_t>(unit));
}

Json page_timeline(const Timeline& timeline) {
    Json lanes = Json::array();
    for (const Lane& lane : timeline.lanes) lanes.push_back(lane_record(lane));
    Json tracks = Json::array();
    for (const Track& track : timeline.tracks) tracks.push_back(track_record(track));
    return {{"edges", timeline.edges_ns},          {"isWallTime", timeline.is_wall_time},
            {"unit", page_name_of(timeline.unit)}, {"all", lane_record(timeline.all)},
            {"lanes", std::move(lanes)},           {"tracks", std::move(tracks)}};
}

SliceValues whole_by_slice(std::span<const Section> sliced) {
    SliceValues whole;
    const DataTable* const tree = find_tree(sliced);
    if (tree == nullptr) return whole;
    const Column& depth = tree->column("depth");
    const Column& total = tree->column("total");
    for (std::size_t row = 0; row < tree->size; ++row) {
        if (depth.cell(row).value != 0) continue;
        for (const auto& [slice, cost] : total.by_slice(row)) {
            whole.resize(std::max(whole.size(), std::size_t{slice} + 1));
            whole[slice] += cost;
        }
    }
    return whole;
}

PageSlices page_slices(const DataTable& table, const std::vector<std::size_t>& rows,
                       std::size_t most_values) {
    std::vector<const Column*> columns;
    for (const Column& column : table.columns) {
        if (column.by_slice) columns.push_back(&column);
    }
    if (columns.empty()) return {rows};
    PageSlices made;
    std::vector<ColumnSlices> kept(columns.size());
    std::size_t values = 0;
    for (const std::size_t row : by_falling_cost(columns, rows)) {
        if (values >= most_values) break;
        made.rows.push_back(row);
        for (std::size_t i = 0; i < columns.size(); ++i) {
            kept[i][row] = columns[i]->by_slice(row);
            values += kept[i][row].size();
        }
    }
    std::ranges::sort(made.rows);
    for (std::size_t i = 0; i < columns.size(); ++i) made.columns[columns[i]->key] = packed_column(kept[i]);
    return made;
}

}  // namespace mpiprof
