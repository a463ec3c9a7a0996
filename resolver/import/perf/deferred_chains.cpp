#include "resolver/import/perf/deferred_chains.hpp"

#include <utility>

namespace mpiprof::perf {
namespace {

/// context::user_deferred, and the cookie.
constexpr std::size_t deferral_size = 2 * sizeof(std::uint64_t);

}  // namespace

bool DeferredChains::is_deferred(const Sample& sample) {
    return sample.callchain.size() >= deferral_size && sample.user_registers.empty() &&
           Cursor{sample.callchain.last(deferral_size)}.read<std::uint64_t>() == context::user_deferred;
}

void DeferredChains::hold(const Sample& sample, std::size_t event) {
    const Bytes own = sample.callchain.first(sample.callchain.size() - deferral_size);
    Stay& stay =
        stay_of(sample.tid, Cursor{sample.callchain.last(sizeof(std::uint64_t))}.read<std::uint64_t>());
    stay.samples.push_back({sample, event, {own.begin(), own.end()}});
    if (stay.callers) hand_out(stay);
}

void DeferredChains::complete(const Record& record, const Attribute& layout) {
    Cursor cursor{record.body};
    const auto cookie = cursor.read<std::uint64_t>();
    const Bytes callers = cursor.take(cursor.read<std::uint64_t>(), sizeof(std::uint64_t));
    std::uint32_t thread = UINT32_MAX;
    if (layout.has(Field::tid) && layout.stamps_every_record()) {
        cursor.skip(sizeof(std::uint32_t));  // the process
        thread = cursor.read<std::uint32_t>();
    }
    Stay& stay = stay_of(thread, cookie);
    stay.callers.emplace(callers.begin(), callers.end());
    hand_out(stay);
}

void DeferredChains::finish() {
    for (auto& [thread, stay] : stays_) hand_out(stay);
}

DeferredChains::Stay& DeferredChains::stay_of(std::uint32_t thread, std::uint64_t cookie) {
    Stay& stay = stays_[thread];
    if (stay.cookie == cookie) return stay;
    hand_out(stay);  // its callers were lost
    stay = {.cookie = cookie};
    return stay;
}

void DeferredChains::hand_out(Stay& stay) {
    const Bytes user_mark = std::as_bytes(std::span{&context::user, 1});
    for (Held& held : std::exchange(stay.samples, {})) {
        if (stay.callers) {
            held.chain.insert(held.chain.end(), user_mark.begin(), user_mark.end());
            held.chain.insert(held.chain.end(), stay.callers->begin(), stay.callers->end());
        }
        held.sample.callchain = held.chain;
        held.sample.branch_calls = held.sample.user_stack = {};  // their record is gone
        held.sample.user_chain = stay.callers ? UserChain::deferred : UserChain::lost;
        take_(held.sample, held.event);
    }
}

}  // namespace mpiprof::perf
