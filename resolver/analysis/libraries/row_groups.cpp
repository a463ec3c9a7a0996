#include "resolver/analysis/libraries/row_groups.hpp"

#include <algorithm>
#include <filesystem>

namespace mpiprof {
namespace {

constexpr std::size_t most_ranks_listed_in_full = 256;
constexpr std::size_t most_single_rows = 12;
constexpr std::size_t most_groups = 4;
constexpr std::size_t smallest_group = 4;

std::vector<RowGroup> all_groups(const std::vector<LibraryRow>& rows) {
    std::vector<RowGroup> groups;
    for (const LibraryRow& row : rows) {
        const std::string folder = std::filesystem::path{row.object->module.path}.parent_path();
        const auto group = std::ranges::find_if(groups, [&](const RowGroup& known) {
            const LoadedObject& first = *known.rows.front()->object;
            return known.folder == folder && first.found_by.rule == row.object->found_by.rule &&
                   first.ranks == row.object->ranks;
        });
        (group != groups.end() ? *group : groups.emplace_back(RowGroup{folder})).rows.push_back(&row);
    }
    return groups;
}

}  // namespace

GroupedRows group_rows(const LibraryListing& listing) {
    const std::vector<LibraryRow>& rows = listing.rows;
    GroupedRows grouped;
    if (listing.request.all || listing.census->hosts.size() <= most_ranks_listed_in_full ||
        rows.size() <= 2 * most_single_rows) {
        for (const LibraryRow& row : rows) grouped.single.push_back(&row);
        return grouped;
    }
    for (RowGroup& group : all_groups(rows)) {
        if (group.rows.size() >= smallest_group) {
            grouped.groups.push_back(std::move(group));
        } else {
            grouped.single.insert(grouped.single.end(), group.rows.begin(), group.rows.end());
        }
    }
    std::ranges::sort(grouped.single, {}, [&](const LibraryRow* row) {
        return std::pair{std::ranges::count(rows, row->soname, &LibraryRow::soname) == 1, row};
    });
    for (; grouped.single.size() > most_single_rows; grouped.single.pop_back()) ++grouped.left_out;
    for (; grouped.groups.size() > most_groups; grouped.groups.pop_back())
        grouped.left_out += grouped.groups.back().rows.size();
    return grouped;
}

}  // namespace mpiprof
