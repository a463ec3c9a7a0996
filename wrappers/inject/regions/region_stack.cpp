#include "wrappers/inject/regions/region_stack.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/regions/regions.h"

namespace mpiprof {
namespace {

constexpr std::uint64_t fnv_prime = 0x100000001b3;

std::uint64_t hash_of(std::string_view name) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * fnv_prime;
    return hash;
}

/// A name that is too long ends in its hash, since reports tell regions apart by their names.
void store_name(RegionSlot& slot, std::string_view name, std::uint64_t name_hash) {
    constexpr std::size_t hash_digits = 8;
    const std::span room = std::span{slot.name}.first(slot.name.size() - 1);
    std::memcpy(room.data(), name.data(), std::min(name.size(), room.size()));
    if (name.size() <= room.size()) return;
    room[room.size() - hash_digits - 1] = '~';
    for (char& digit : room.last(hash_digits)) {
        digit = "0123456789abcdef"[name_hash % 16];
        name_hash /= 16;
    }
}

/// The middle one of several tries: an interrupt spoils a few, and multiplexing leaves some without a value.
class Median {
public:
    static constexpr std::size_t tries = 9;

    void add(double value) { values_[size_++] = value; }

    double get() {
        std::ranges::sort(std::span{values_}.first(size_));
        return values_[size_ / 2];
    }

private:
    std::array<double, tries> values_{};
    std::size_t size_ = 0;
};

}  // namespace

void RegionStack::start(RegionBlock& block) {
    block_ = &block;
    counters_.open(block);
    calibrate();
}

void RegionStack::restart_in_child() {
    counters_.close();
    counters_.open(*block_);
    visited_.reset();
    for (Frame& frame : std::span{frames_}.first(depth_)) frame.is_inherited = true;
}

void RegionStack::begin(std::string_view name) {
    const std::uint64_t name_hash = hash_of(name);
    if (Frame* const open = find_open(name_hash)) {
        ++open->calls;
        ++open->recursions;
        return;
    }
    if (depth_ == frames_.size()) {
        ++too_deep_;
        block_->overflowed = true;
        return;
    }
    RegionSlot* const slot = find_slot(depth_ > 0 ? frames_[depth_ - 1].slot : nullptr, name_hash, name);
    if (slot != nullptr) slot->open_calls.fetch_add(1, relaxed);
    Frame& frame = frames_[depth_++];
    frame.name_hash = name_hash;
    frame.slot = slot;
    frame.is_inherited = false;
    frame.calls = 1;
    frame.recursions = 0;
    frame.pause_switches = pause_switches();
    frame.pairs_before = measured_pairs_;
    std::fill_n(frame.first.begin(), block_->event_count, CounterReading{});  // any page fault comes first
    counters_.read(frame.first);
}

void RegionStack::end(std::string_view name) {
    const std::uint64_t name_hash = hash_of(name);
    Frame* const frame = find_open(name_hash);
    if (frame == nullptr && too_deep_ > 0) {
        --too_deep_;
    } else if (frame == nullptr) {
        if (RegionSlot* const slot = find_slot(nullptr, name_hash, name)) ++slot->stray_ends;
    } else if (frame->recursions > 0) {
        --frame->recursions;
    } else {
        counters_.read(last_);
        if (frame->slot != nullptr && !frame->is_inherited) add_call(*frame);
        depth_ = static_cast<std::size_t>(frame - frames_.data());  // any inside it stay open for ever
        ++measured_pairs_;
    }
}

RegionStack::Frame* RegionStack::find_open(std::uint64_t name_hash) {
    const std::span open = std::span{frames_}.first(depth_);
    const auto frame = std::ranges::find(open, name_hash, &Frame::name_hash);
    return frame != open.end() ? &*frame : nullptr;
}

RegionSlot* RegionStack::find_slot(const RegionSlot* parent, std::uint64_t name_hash, std::string_view name) {
    if (is_calibrating_) return &calibration_slot_;
    const auto parent_number =
        static_cast<std::uint32_t>(parent != nullptr ? parent - block_->slots.data() + 1 : 0);
    const std::uint64_t key = (name_hash ^ parent_number * 0x9e3779b97f4a7c15) * fnv_prime | 1;
    for (std::size_t probe = 0; probe < most_regions; ++probe) {
        const std::size_t place = ((key >> 32) + probe) % most_regions;
        RegionSlot& slot = block_->slots[place];
        std::uint64_t found = block_->keys[place].load(relaxed);
        if (found == 0 && block_->keys[place].compare_exchange_strong(found, key)) {
            store_name(slot, name, name_hash);
            slot.parent = parent_number;
            slot.number = ++block_->regions;
            return &slot;
        }
        if (found == key) return &slot;
    }
    block_->overflowed = true;
    return nullptr;
}

void RegionStack::add_call(const Frame& frame) {
    RegionSlot& slot = *frame.slot;
    slot.open_calls.fetch_sub(1, relaxed);
    const bool lay_in_a_pause = frame.pause_switches % 2 == 1 && frame.pause_switches == pause_switches();
    if (lay_in_a_pause && !is_calibrating_) return;

    const auto pairs_inside = static_cast<double>(measured_pairs_ - frame.pairs_before);
    for (std::size_t i = 0; i < block_->event_count; ++i) {
        if (block_->events[i].source == CountSource::none) continue;
        RegionSum& sum = slot.sums[i];
        sum.value.fetch_add(last_[i].value - frame.first[i].value, relaxed);
        sum.enabled_ns.fetch_add(last_[i].enabled_ns - frame.first[i].enabled_ns, relaxed);
        sum.running_ns.fetch_add(last_[i].running_ns - frame.first[i].running_ns, relaxed);
        sum.overhead.fetch_add(
            static_cast<std::uint64_t>(costs_.inside[i] + pairs_inside * costs_.outside[i]), relaxed);
    }
    slot.calls.fetch_add(frame.calls, relaxed);
    if (counters_.lost_events() != 0) slot.lost_events |= counters_.lost_events();
    if (is_calibrating_) return;
    const auto place = static_cast<std::size_t>(&slot - block_->slots.data());
    if (!visited_[place]) ++slot.threads;
    visited_[place] = true;
}

/// Runs empty regions through the same calls that the program makes.
void RegionStack::calibrate() {
    constexpr int pairs = 16;
    std::array<Median, most_counted_events> inside;
    std::array<Median, most_counted_events> outside;
    Readings& before = frames_[1].first;
    is_calibrating_ = true;
    for (std::size_t attempt = 0; attempt < Median::tries; ++attempt) {
        counters_.read(before);
        for (int pair = 0; pair < pairs; ++pair) {
            mpiprof_region_begin("an empty one");
            mpiprof_region_end("an empty one");
        }
        counters_.read(last_);
        for (std::size_t i = 0; i < block_->event_count; ++i) {
            const double own = static_cast<double>(calibration_slot_.sums[i].value.exchange(0)) / pairs;
            if (last_[i].running_ns - before[i].running_ns != last_[i].enabled_ns - before[i].enabled_ns)
                continue;
            inside[i].add(own);
            outside[i].add(std::max(0.0, static_cast<double>(last_[i].value - before[i].value) - own) /
                           pairs);
        }
    }
    is_calibrating_ = false;
    for (std::size_t i = 0; i < block_->event_count; ++i) {
        costs_.inside[i] = inside[i].get();
        costs_.outside[i] = outside[i].get();
    }
}

}  // namespace mpiprof
