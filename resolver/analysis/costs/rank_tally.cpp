#include "resolver/analysis/costs/rank_tally.hpp"

#include <algorithm>

namespace mpiprof {

void RankTally::add(std::size_t row, Cost cost) {
    if (rows_[row].current == 0) touched_.push_back(row);
    rows_[row].current += cost;
}

void RankTally::end_rank(const Rank& rank) {
    const bool complete = rank.data == RankData::complete;
    if (complete && complete_ranks_++ == 0) first_complete_ = rank.number;
    for (const std::size_t index : touched_) {
        Row& row = rows_[index];
        const Cost cost = std::exchange(row.current, 0);
        row.sum += cost;
        if (!complete || cost == 0) continue;
        row.complete_sum += cost;
        row.spread.min = row.complete_ranks++ == 0 ? cost : std::min(row.spread.min, cost);
        if (cost > row.spread.max) {
            row.spread.max = cost;
            row.spread.max_rank = rank.number;
        }
    }
    touched_.clear();
}

std::optional<Spread> RankTally::spread(std::size_t row) const {
    if (complete_ranks_ == 0) return std::nullopt;
    const Row& tallied = rows_[row];
    Spread spread = tallied.spread;
    if (tallied.complete_ranks < complete_ranks_) spread.min = 0;
    if (tallied.complete_ranks == 0) spread.max_rank = first_complete_;
    spread.mean = static_cast<double>(tallied.complete_sum) / complete_ranks_;
    return spread;
}

}  // namespace mpiprof
