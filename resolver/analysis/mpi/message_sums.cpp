#include "resolver/analysis/mpi/message_sums.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace mpiprof {
namespace {

void add_to_spread(CallerSpread& spread, std::int64_t amount, RankNumber rank) {
    spread.sum += amount;
    spread.min = std::min(spread.min, amount);
    if (amount > spread.max) spread.max_rank = rank;
    spread.max = std::max(spread.max, amount);
}

/// Adds up one rank after another. Several addresses may be one line, so a rank's part is known only at its
/// end.
class SiteAdder {
public:
    struct Part {
        SiteSums::value_type* site = nullptr;
        bool is_used = false;
        std::int64_t wall_ns = 0;
        std::int64_t bytes = 0;
        std::int64_t small_ns = 0;
    };

    SiteAdder(const Symbols& symbols, SiteSums& sums) : symbols_{symbols}, sums_{sums} {}

    void add(const MpiTiming& timing) {
        Part& part = part_of(timing.function, timing.call_site);
        part.wall_ns += timing.wall_ns;
        part.site->second.calls += static_cast<std::int64_t>(timing.calls);
    }

    void add(const SiteTraffic& moved) {
        Part& part = part_of(moved.function, moved.call_site);
        part.bytes += moved.traffic.bytes_sent + moved.traffic.bytes_received;
        part.small_ns += moved.traffic.small_ns;
        part.site->second.traffic += moved.traffic;
    }

    /// Calls `visit` with the rank's part of each site.
    void end_rank(RankNumber rank, const auto& visit) {
        for (Part* const part : used_) {
            SiteSum& sum = part->site->second;
            ++sum.ranks;
            add_to_spread(sum.wall_ns, part->wall_ns, rank);
            add_to_spread(sum.bytes, part->bytes, rank);
            visit(*part);
            *part = {part->site};
        }
        used_.clear();
    }

private:
    Part& part_of(const std::string& call, LocationId place) {
        std::vector<Part*>& known = by_place_[place.index];
        const auto found =
            std::ranges::find_if(known, [&](const Part* part) { return part->site->first.call == call; });
        Part& part = found != known.end() ? **found : *known.emplace_back(&new_part(call, place));
        if (!std::exchange(part.is_used, true)) used_.push_back(&part);
        return part;
    }

    Part& new_part(const std::string& call, LocationId place) {
        const CallSite site{call,
                            place ? std::optional{symbols_.locations[place].frames.front()} : std::nullopt};
        SiteSums::value_type& entry = *sums_.try_emplace(site).first;
        return parts_.try_emplace(&entry, Part{&entry}).first->second;
    }

    const Symbols& symbols_;
    SiteSums& sums_;
    std::unordered_map<const void*, Part> parts_;
    std::unordered_map<std::uint32_t, std::vector<Part*>> by_place_;
    std::vector<Part*> used_;
};

void add_peers(MessageSums& sums, RankNumber rank, const ProcessPeers& process) {
    if (process.arguments == MpiArguments::unknown_abi) return sums.with_unknown_abi.push_back(rank);
    if (process.arguments == MpiArguments::partly_read) sums.partly_read.push_back(rank);
    sums.is_measured = true;
    for (const auto& [number, sent, put, got] : process.peers) {
        const auto peer = static_cast<RankNumber>(number);
        if (sent.count > 0) sums.messages.push_back({rank, peer, sent});
        if (put.count > 0) sums.one_sided.push_back({rank, peer, put});
        if (got.count > 0) sums.one_sided.push_back({peer, rank, got});
    }
}

/// Leaves one for each pair, in order.
void join_pairs(std::vector<RankPair>& pairs) {
    const auto ranks = [](const RankPair& pair) { return std::pair{pair.from, pair.to}; };
    if (!std::ranges::is_sorted(pairs, {}, ranks)) std::ranges::sort(pairs, {}, ranks);
    std::size_t count = 0;
    for (const RankPair& pair : pairs) {
        if (count != 0 && ranks(pairs[count - 1]) == ranks(pair)) {
            pairs[count - 1].total.count += pair.total.count;
            pairs[count - 1].total.bytes += pair.total.bytes;
        } else {
            pairs[count++] = pair;
        }
    }
    pairs.resize(count);
}

/// One rank's time for small messages at one site. Only the sums of all ranks say how much of it was waiting.
struct SmallPart {
    const SiteSums::value_type* site;
    std::size_t rank;  ///< its place in MessageSums::small_times
    std::int64_t small_ns;
};

void add_small_times(MessageSums& sums, const Analysis& analysis, const std::vector<SmallPart>& parts) {
    std::unordered_map<const void*, double> transfer_shares;
    for (const auto& entry : sums.sites) {
        const auto& [site, sum] = entry;
        transfer_shares[&entry] = static_cast<double>(small_transfer_ns(analysis, site, sum)) /
                                  static_cast<double>(std::max<std::int64_t>(sum.traffic.small_ns, 1));
    }
    for (const auto& [site, rank, small_ns] : parts)
        sums.small_times[rank].small_ns +=
            std::llround(static_cast<double>(small_ns) * transfer_shares[site]);
}

}  // namespace

MessageSums sum_messages(const Analysis& analysis) {
    MessageSums sums;
    SiteAdder of_main{analysis.symbols, sums.sites};
    SiteAdder of_threads{analysis.symbols, sums.thread_sites};
    std::vector<SmallPart> small_parts;
    for (const RankCost& row : analysis.summary.ranks) {
        const Rank& rank = analysis.profile.ranks[row.rank];
        for (const MpiTiming& timing : tallies_of(rank, mpi_tallies)) of_main.add(timing);
        for (const MpiTiming& timing : tallies_of(rank, mpi_thread_tallies)) of_threads.add(timing);
        for (const SiteTraffic& moved : tallies_of(rank, traffic_tallies))
            (moved.is_of_main_thread ? of_main : of_threads).add(moved);
        for (const ProcessPeers& process : tallies_of(rank, peer_tallies))
            add_peers(sums, rank.number, process);

        const bool is_comparable = row.wall && !rank.spawned_by;
        if (is_comparable)
            sums.small_times.push_back({rank.number, row.wall->total() - row.wall->mpi - row.wall->startup});
        of_threads.end_rank(rank.number, [](const SiteAdder::Part& /*part*/) {});
        of_main.end_rank(rank.number, [&](const SiteAdder::Part& part) {
            // The rest cannot add up to a finding, and would be a table of ranks by sites.
            if (is_comparable && part.small_ns > row.wall->total() / 2000)
                small_parts.push_back({part.site, sums.small_times.size() - 1, part.small_ns});
        });
    }
    join_pairs(sums.messages);
    join_pairs(sums.one_sided);
    add_small_times(sums, analysis, small_parts);
    return sums;
}

std::int64_t small_transfer_ns(const Analysis& analysis, const CallSite& site, const SiteSum& sum) {
    const std::int64_t wait_ns = analysis.waits->wait_ns(site.call, site.caller).value_or(0);
    return std::clamp<std::int64_t>(sum.wall_ns.sum - wait_ns, 0,
                                    std::max<std::int64_t>(sum.traffic.small_ns, 0));
}

std::int64_t small_messages_of(const MpiTraffic& traffic) {
    return std::accumulate(traffic.sizes.begin(),
                           traffic.sizes.begin() + size_class(largest_small_message) + 1, std::int64_t{0});
}

}  // namespace mpiprof
