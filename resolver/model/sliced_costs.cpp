#include "resolver/model/sliced_costs.hpp"

#include <algorithm>
#include <utility>

#include "resolver/model/encoding.hpp"

namespace mpiprof {
namespace {

/// Two years. Only a damaged file has later times.
constexpr std::int64_t latest_sliced_ns = std::int64_t{1} << 56;

/// What the numbers in the slices stand for.
struct SliceIndex {
    std::vector<CostSlicer::Origin> origins;
    std::vector<StackId> stacks;
};

void append_sum(std::string& bytes, const CostSlicer::Sum& sum) {
    for (const std::uint64_t number : {sum.stack, sum.origin, sum.samples, fold_sign(sum.beyond_usual)})
        append_number(bytes, number);
}

CostSlicer::Sum read_sum(Cursor& cursor) {
    return {cursor.uleb128(), cursor.uleb128(), cursor.uleb128(), unfold_sign(cursor.uleb128())};
}

void change_index(RarelyReadBytes& packed, const std::function<void(SliceIndex&)>& change) {
    auto index = decode<SliceIndex>(packed.read());
    change(index);
    packed = RarelyReadBytes{encode(index)};
}

}  // namespace

void SlicedCosts::for_each(const std::function<void(const TimedCost&)>& visit) const try {
    const auto [origins, stacks] = decode<SliceIndex>(index.read());
    const std::string packed = slices.read();
    if (slice_ns <= 0 || slice_ns > latest_sliced_ns || std::max(start_ns, ~start_ns) > latest_sliced_ns)
        return;
    TimedCost timed{.time_ns = start_ns + slice_ns / 2};
    for (Cursor all{bytes_of(packed)}; !all.at_end() && timed.time_ns < 4 * latest_sliced_ns;
         timed.time_ns += slice_ns) {
        for (Cursor cursor{all.take(all.uleb128())}; !cursor.at_end();) {
            const CostSlicer::Sum cost = read_sum(cursor);
            if (cost.origin >= origins.size() || cost.stack >= stacks.size()) return;
            const CostSlicer::Origin& known = origins[cost.origin];
            timed.origin = known.origin;
            timed.stack = stacks[cost.stack];
            timed.samples = cost.samples;
            timed.cost = static_cast<Cost>(cost.samples * static_cast<std::uint64_t>(known.usual_cost) +
                                           cost.beyond_usual);
            visit(timed);
        }
    }
} catch (const MalformedInput&) {
    return;
}

void SlicedCosts::renumber(const Table<StackNode, StackId>& ids) {
    change_index(index, [&](SliceIndex& own) {
        for (StackId& stack : own.stacks) stack = ids[stack];
    });
}

void SlicedCosts::renumber(const Table<Metric, MetricId>& ids) {
    change_index(index, [&](SliceIndex& own) {
        for (CostSlicer::Origin& known : own.origins) {
            if (known.origin.metric) known.origin.metric = ids[known.origin.metric];
        }
    });
}

void CostSlicer::add(const TimedCost& cost) {
    const std::int64_t time_ns = std::clamp(cost.time_ns, made_.start_ns, made_.start_ns + latest_sliced_ns);
    made_.end_ns = std::max(made_.end_ns, time_ns);
    if (time_ns < open_from_ns_ || time_ns >= open_to_ns_) open_slice_at(time_ns);
    const std::uint32_t origin = number_of(cost);
    const auto usual = static_cast<std::uint64_t>(origins_[origin].usual_cost);
    if (cost.stack.index >= last_of_stack_.size()) last_of_stack_.resize(cost.stack.index + std::size_t{1});
    add_to_open_slice({cost.stack.index, origin, cost.samples,
                       static_cast<std::uint64_t>(cost.cost) - cost.samples * usual});
}

/// Costs come in long series from one thread.
std::uint32_t CostSlicer::number_of(const TimedCost& cost) {
    if (!origins_.empty() && origins_[last_origin_].origin == cost.origin) return last_origin_;
    const auto [known, is_new] =
        origin_numbers_.try_emplace(cost.origin, static_cast<std::uint32_t>(origins_.size()));
    if (is_new) {
        origins_.push_back({cost.origin, cost.cost / std::max<Cost>(static_cast<Cost>(cost.samples), 1)});
        made_.has_metric = made_.has_metric || cost.origin.metric;
    }
    return last_origin_ = known->second;
}

void CostSlicer::open_slice_at(std::int64_t time_ns) {
    if (!slices_.empty()) close_slice(slices_[open_slice_]);
    const auto place = [&] { return static_cast<std::size_t>((time_ns - made_.start_ns) / made_.slice_ns); };
    while (place() >= most_) join_pairs();
    open_slice_ = place();
    open_from_ns_ = made_.start_ns + static_cast<std::int64_t>(open_slice_) * made_.slice_ns;
    open_to_ns_ = open_from_ns_ + made_.slice_ns;
    if (open_slice_ >= slices_.size()) slices_.resize(open_slice_ + 1);
}

void CostSlicer::add_to_open_slice(const Sum& more) {
    Id<OpenSum>& last = last_of_stack_[more.stack];
    for (Id<OpenSum> id = last; id; id = open_sums_[id].same_stack) {
        Sum& sum = open_sums_[id].sum;
        if (sum.origin != more.origin) continue;
        sum.samples += more.samples;
        sum.beyond_usual += more.beyond_usual;
        return;
    }
    last = open_sums_.add({more, last});
}

void CostSlicer::close_slice(std::string& bytes) {
    for (const OpenSum& open : open_sums_) {
        append_sum(bytes, open.sum);
        last_of_stack_[open.sum.stack] = {};
    }
    open_sums_.clear();
}

void CostSlicer::join_pairs() {
    std::vector<std::string> joined((slices_.size() + 1) / 2);
    for (std::size_t old = 0; old < slices_.size(); ++old) {
        const std::string bytes = std::move(slices_[old]);
        for (Cursor cursor{bytes_of(bytes)}; !cursor.at_end();) add_to_open_slice(read_sum(cursor));
        if (old % 2 == 1 || old + 1 == slices_.size()) close_slice(joined[old / 2]);
    }
    slices_ = std::move(joined);
    made_.slice_ns *= 2;
}

SlicedCosts CostSlicer::finish() && {
    if (!slices_.empty()) close_slice(slices_[open_slice_]);
    SliceIndex index{std::move(origins_), std::vector<StackId>(last_of_stack_.size())};
    for (std::uint32_t number = 0; StackId & stack : index.stacks) stack = {number++};
    made_.index = RarelyReadBytes{encode(index)};
    std::string packed;
    for (const std::string& bytes : slices_) {
        append_number(packed, bytes.size());
        packed += bytes;
    }
    made_.slices = RarelyReadBytes{packed};
    return std::move(made_);
}

}  // namespace mpiprof
