#include "resolver/model/costs.hpp"

#include <atomic>
#include <mutex>

#include "resolver/model/encoding.hpp"

namespace mpiprof {
namespace {

/// So many rows stay as they are, since a report reads them several times. Further ranks are packed.
constexpr std::size_t most_unpacked_rows = std::size_t{1} << 19;

}  // namespace

struct CostStore::State {
    struct Entry {
        std::shared_ptr<const RankCosts> unpacked;
        StoredBytes packed;
    };

    std::mutex mutex;
    std::vector<Entry> entries;
    std::atomic<std::size_t> rows = 0;
};

CostStore::CostStore() : state_{std::make_unique<State>()} {}
CostStore::CostStore(CostStore&&) noexcept = default;
CostStore& CostStore::operator=(CostStore&&) noexcept = default;
CostStore::~CostStore() = default;

void CostStore::put(RankId rank, RankCosts costs) {
    std::size_t rows = 0;
    for (const Stream& stream : costs) rows += stream.stacks.size() + stream.arcs.size();
    const bool is_packed = (state_->rows += rows) > most_unpacked_rows;
    State::Entry entry = is_packed ? State::Entry{.packed = StoredBytes{encode(costs)}}
                                   : State::Entry{std::make_shared<const RankCosts>(std::move(costs))};

    const std::scoped_lock lock{state_->mutex};
    if (rank.index >= state_->entries.size()) state_->entries.resize(rank.index + std::size_t{1});
    state_->entries[rank.index] = std::move(entry);
}

RankCosts CostStore::get(RankId rank) const {
    if (rank.index >= state_->entries.size()) return {};
    const auto& [unpacked, packed] = state_->entries[rank.index];
    if (unpacked) return *unpacked;
    return packed.empty() ? RankCosts{} : decode<RankCosts>(packed.read());
}

std::shared_ptr<const RankCosts> CostStore::share(RankId rank) const {
    const bool is_unpacked = rank.index < state_->entries.size() && state_->entries[rank.index].unpacked;
    return is_unpacked ? state_->entries[rank.index].unpacked : std::make_shared<const RankCosts>(get(rank));
}

}  // namespace mpiprof
