#if defined(__x86_64__)

#include "wrappers/inject/probes/loop_replay.hpp"

#include <cpuid.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "wrappers/inject/probes/sandbox.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"

namespace mpiprof {
namespace {

using Samples = std::array<LoopSample, samples_per_round>;
using Figure = std::int64_t LoopSample::*;

/// Flushing more would take too long.
constexpr std::int64_t most_replayed_iterations = 1 << 14;

/// The x87, SSE, AVX and AVX-512 registers.
struct alignas(64) VectorState {
    static constexpr unsigned parts = 0xe7;

    void save() { asm volatile("xsave %0" : "+m"(bytes) : "a"(parts), "d"(0)); }
    void restore() const { asm volatile("xrstor %0" : : "m"(bytes), "a"(parts), "d"(0)); }

    std::array<char, 4096> bytes{};
};

bool can_save_vectors() {
    std::array<unsigned, 4> words{};
    return __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]) != 0 &&
           (words[2] & bit_OSXSAVE) != 0;
}

/// A changed loop computes with nonsense, which must neither trap nor be slow as tiny numbers are.
void tolerate_any_number() {
    const unsigned masks_and_flushes = 0x9fc0;
    asm volatile("ldmxcsr %0" : : "m"(masks_and_flushes));
}

/// Steers the child: it lets the loop run, and gets control back from the hook.
class Replay {
public:
    void prepare(LoopFrame& entry, Samples& results) {
        loop_ = PatchedLoop::of(entry);
        entry_ = &entry;
        results_ = &results;
    }

    VectorState& vectors() { return at_entry_; }

    /// Repeats one instance. Those variants come last that leave nonsense in the memory.
    void time_variants() {
        begin();
        const std::int64_t whole = most_replayed_iterations;
        const std::int64_t cached = loop_.head().cached_iterations;
        const LoopVariant rehearsed =
            loop_.has(LoopVariant::in_cache) ? LoopVariant::in_cache : LoopVariant::original;
        if (!measure(&LoopSample::warm, LoopVariant::original, whole) || loop_.head().calls) return;
        trace_strides();
        measure(&LoopSample::cold, LoopVariant::original, whole, true);
        measure(&LoopSample::rehearsed, rehearsed, cached);
        measure(&LoopSample::without_memory, LoopVariant::without_memory, whole);
        measure(&LoopSample::chain_alone, LoopVariant::chain_alone, cached);
        measure(&LoopSample::without_division, LoopVariant::without_division, cached);
        measure(&LoopSample::warm_without_arithmetic, LoopVariant::without_arithmetic, whole);
        measure(&LoopSample::cold_without_arithmetic, LoopVariant::without_arithmetic, whole, true);
    }

    /// A processor learns the branches of an instance that is repeated. So here the program goes on, and each
    /// new instance is timed once, after its data was fetched.
    void time_with_prefetching() {
        begin();
        const std::int64_t limit = loop_.head().cached_iterations;
        for (LoopSample& sample : *results_) {
            sample.in_cache = static_cast<std::int64_t>(ReplayFailure::timeout);
            LoopTiming sum;
            while (sum.ns() < sample_length_ns) {
                const bool is_fetched = run(LoopVariant::prefetching, limit).has_value();
                const std::optional<LoopTiming> timing =
                    is_fetched ? run(LoopVariant::original, limit) : std::nullopt;
                if (timing) sum.add(*timing);
                if (!timing || !go_to_next_entry()) {
                    sample.in_cache = static_cast<std::int64_t>(failure_);
                    return;
                }
            }
            sample.in_cache = picoseconds_of(sum, timer_ps_);
        }
    }

    void take_control(LoopFrame& frame, std::uint64_t ticks) {
        if (PatchedLoop::of(frame).code != loop_.code || (!frame.is_exit() && !awaits_entry_)) {
            frame.flags |= LoopFrame::zero_flag;
            return;
        }
        end_ticks_ = ticks;
        (frame.is_exit() ? at_exit_ : at_entry_).save();
        mpiprof_leave_program(&frame);
    }

    [[noreturn]] void fail(ReplayFailure failure) {
        failure_ = failure;
        mpiprof_leave_program(nullptr);
    }

    bool is_in_child() const { return is_in_child_; }

    static std::int64_t picoseconds_of(const LoopTiming& timing, std::int64_t timer_ps) {
        const std::int64_t ps = LoopTiming{timing.ticks * 1000}.ns() - timing.pieces * timer_ps;
        return std::max<std::int64_t>(ps / std::max<std::int64_t>(timing.iterations, 1), 1);
    }

private:
    void begin() {
        is_in_child_ = true;
        remember_entry();
        for (LoopData::Line& line : loop_.data().loaded) line.fill(0x3ff333333ff33333);  // 1.2, or twice 1.9
        const LoopTiming empty = quickest(LoopVariant::original, 0).value_or(LoopTiming{.pieces = 1});
        timer_ps_ = LoopTiming{empty.ticks * 1000}.ns() / empty.pieces;
        for (LoopSample& sample : *results_) sample.timer_ps = timer_ps_;
    }

    /// With the registers, and with the variables on the stack that the loop changes.
    void remember_entry() {
        const Word begin = reinterpret_cast<Word>(entry_);
        const Word stack = entry_->stack_pointer();
        const Word end = std::max(stack + loop_.head().stack_bytes,
                                  entry_->rbp - stack < stack_.size() / 2 ? entry_->rbp : 0);
        stack_size_ = std::min<std::size_t>(end - begin, stack_.size());
        std::memcpy(stack_.data(), entry_, stack_size_);
    }

    std::optional<LoopTiming> run(LoopVariant variant, std::int64_t limit) {
        std::memcpy(static_cast<void*>(entry_), stack_.data(), stack_size_);
        loop_.choose(*entry_, variant, limit);
        at_entry_.restore();
        if (loop_.offset_of(variant) != loop_.offset_of(LoopVariant::original)) tolerate_any_number();
        const std::uint64_t start_ticks = read_ticks_in_order();
        exit_ = mpiprof_resume_program(entry_);
        if (exit_ == nullptr) return std::nullopt;
        return LoopTiming{static_cast<std::int64_t>(end_ticks_ - start_ticks), loop_.iterations(limit), 1};
    }

    bool go_to_next_entry() {
        at_exit_.restore();
        awaits_entry_ = true;
        entry_ = mpiprof_resume_program(exit_);
        awaits_entry_ = false;
        if (entry_ != nullptr) remember_entry();
        return entry_ != nullptr;
    }

    /// Of a few tries. A first run takes the page faults, and short runs are added up, since the clock is
    /// coarse.
    std::optional<LoopTiming> quickest(LoopVariant variant, std::int64_t limit, bool is_cold = false) {
        constexpr std::int64_t enough_ns = 20'000;
        constexpr std::int64_t most_runs = 32;
        if (!run(variant, limit)) return std::nullopt;
        std::optional<LoopTiming> best;
        for (int attempt = 0; attempt < (is_cold ? 1 : 3); ++attempt) {
            LoopTiming sum;
            while (sum.pieces == 0 || (sum.ns() < enough_ns && sum.pieces < most_runs)) {
                if (is_cold && !run(LoopVariant::flushing, limit)) return std::nullopt;
                asm volatile("mfence" ::: "memory");
                const std::optional<LoopTiming> timing = run(variant, limit);
                if (!timing) return std::nullopt;
                sum.add(*timing);
            }
            if (!best || sum.ticks * best->pieces < best->ticks * sum.pieces) best = sum;
        }
        return best;
    }

    bool measure(Figure figure, LoopVariant variant, std::int64_t limit, bool is_cold = false) {
        if (!loop_.has(variant)) return false;
        for (LoopSample& sample : *results_) {
            sample.*figure = static_cast<std::int64_t>(ReplayFailure::timeout);
            const std::optional<LoopTiming> timing = quickest(variant, limit, is_cold);
            if (timing && iterations_ == 0) iterations_ = timing->iterations / timing->pieces;
            if (timing && timing->iterations != std::min(iterations_, limit) * timing->pieces)
                failure_ = ReplayFailure::other_course;
            else if (timing) {
                sample.*figure = picoseconds_of(*timing, timer_ps_);
                continue;
            }
            sample.*figure = static_cast<std::int64_t>(failure_);
            return false;
        }
        return true;
    }

    void trace_strides() {
        if (!loop_.has(LoopVariant::tracing) || !run(LoopVariant::tracing, 4)) return;
        for (const auto& [last, before] : loop_.data().traced) {
            const auto stride = static_cast<std::int64_t>(std::max(last, before) - std::min(last, before));
            for (LoopSample& sample : *results_)
                sample.stride = std::max(sample.stride, before != 0 ? stride : 0);
        }
    }

    VectorState at_entry_;
    VectorState at_exit_;
    std::array<char, 1 << 16> stack_{};
    std::size_t stack_size_ = 0;
    PatchedLoop loop_;
    LoopFrame* entry_ = nullptr;
    LoopFrame* exit_ = nullptr;
    Samples* results_ = nullptr;
    std::uint64_t end_ticks_ = 0;
    std::int64_t timer_ps_ = 0;
    std::int64_t iterations_ = 0;  ///< of the original
    ReplayFailure failure_{};
    bool is_in_child_ = false;
    bool awaits_entry_ = false;
};

constinit Replay replay;
constinit std::atomic<bool> is_replay_taken{};

void run_children(PatchedLoop loop, Samples& samples) {
    const auto on_failure = [](ReplayFailure failure) { replay.fail(failure); };
    const auto failure = run_in_sandbox({[] { replay.time_variants(); }, on_failure, &samples});
    for (LoopSample& sample : samples) {
        if (failure) sample.warm = static_cast<std::int64_t>(*failure);
        if (loop.has(LoopVariant::in_cache)) sample.in_cache = sample.rehearsed;
    }
    if (!failure && loop.has(LoopVariant::prefetching))
        run_in_sandbox({[] { replay.time_with_prefetching(); }, on_failure, &samples});
}

void publish(PatchedLoop loop, LoopSample sample, const LoopTiming& real) {
    if (real.pieces > 0) {
        sample.real = Replay::picoseconds_of(real, sample.timer_ps);
        sample.piece_ps = sample.real * real.iterations / real.pieces;
    }
    const std::uint32_t place = patch_block->samples_taken++;
    if (place >= patch_block->samples.size()) return;
    patch_block->samples[place].sample = sample;
    patch_block->samples[place].patch = loop.number();
}

}  // namespace

bool replay_loop(LoopFrame& entry, std::span<const LoopTiming, samples_per_round> real) {
    if (!can_save_vectors()) return true;
    if (is_replay_taken.exchange(true)) return false;
    replay.vectors().save();
    const long shared =
        system_call(SYS_mmap, 0, sizeof(Samples), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared >= 0) {
        const PatchedLoop loop = PatchedLoop::of(entry);
        Samples& samples = *reinterpret_cast<Samples*>(shared);
        replay.prepare(entry, samples);
        run_children(loop, samples);
        for (std::size_t index = 0; index < samples.size(); ++index)
            publish(loop, samples[index], real[index]);
        system_call(SYS_munmap, shared, sizeof(Samples));
    }
    replay.vectors().restore();
    is_replay_taken = false;
    return true;
}

bool is_replaying() {
    return replay.is_in_child();
}

void pass_to_replay(LoopFrame& frame, std::uint64_t ticks) {
    replay.take_control(frame, ticks);
}

}  // namespace mpiprof

#endif
