#include "wrappers/tools/sampled_processes.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <ctime>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/process_record.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/rundir/unseen_program.hpp"
#include "wrappers/system/kernel.hpp"
#include "wrappers/tools/pause_switch.hpp"

namespace mpiprof {
namespace {

constexpr std::int64_t one_second_ns = 1'000'000'000;

/// The program can overwrite its block, and sums of what it says must not overflow.
std::int64_t credible_ns(std::int64_t ns) {
    constexpr std::int64_t ten_years_ns = one_second_ns * 3600 * 24 * 3650;
    return ns < 0 || ns > ten_years_ns ? 0 : ns;
}

std::int64_t kernel_tick_ns() {
    timespec tick{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec;
}

void read_cpu_clock(SampledProcess& process) {
    // After an exec, the clock runs on for another program.
    if (const auto ns = cpu_time_ns(process.host_pid); ns && process.block.is_in_use()) process.cpu_ns = *ns;
}

/// What its CPU clock would show if the signals had reached all of its time.
std::int64_t reached_cpu_ns(const SampledProcess& process) {
    return credible_ns(process.block->first_cpu_ns) + credible_ns(process.block->reached_ns) +
           process.short_threads_ns;
}

/// By chance it may be a little below zero.
std::int64_t missed_ns(const SampledProcess& process) {
    const std::int64_t last_ns = credible_ns(process.block->last_cpu_ns);
    const std::int64_t unreached_ns =
        last_ns != 0 ? last_ns - reached_cpu_ns(process)
                     : std::max<std::int64_t>(process.cpu_ns - reached_cpu_ns(process), 0);
    return (process.has_begun ? unreached_ns : 0) + credible_ns(process.block->lost_ns);
}

/// A program that the auditor saw, where the runtime entered only the shells in front of it.
std::optional<std::string> find_escaped_program(const std::filesystem::path& rank_folder) {
    const auto is_runtime = [](const Load& load) { return base_name(load.path) == runtime_name; };
    std::optional<std::string> escaped;
    for (const ProcessImage& image : read_process_images(rank_folder)) {
        if (is_mere_starter(image.program) || !image.started) continue;
        if (std::ranges::any_of(image.loads, is_runtime)) return std::nullopt;
        escaped = base_name(image.program);
    }
    return escaped;
}

}  // namespace

ThreadId SampledProcess::thread_id(std::uint64_t thread) const {
    const auto process = static_cast<std::uint32_t>(host_pid);
    return {process, thread == pid ? process : static_cast<std::uint32_t>(thread)};
}

Moment SampledProcess::moment_of(const SampleHead& head) const {
    return std::clamp(Moment{std::chrono::nanoseconds{head.moment_ns}}, started,
                      std::chrono::steady_clock::now());
}

SamplerRecording::SamplerRecording(ToolContext context)
    : context_{std::move(context)}, is_paused_{context_.plan.start_paused} {}

void SamplerRecording::offer_blocks(Environment& environment, const SamplerSettings& settings) {
    settings_ = settings;
    tick_ns_ = kernel_tick_ns();
    period_ns_ = std::max(one_second_ns / settings.frequency, settings.by_wall_clock ? 1 : tick_ns_);
    // A timer on the time outside the kernel expires only in a tick that finds the thread there.
    by_user_time_ = !defers_cpu_timers();
    environment.set(SampleBlock::variable, "1");
}

void SamplerRecording::set_paused(bool paused) {
    for (SampledProcess& process : processes_) empty_ring(process);
    is_paused_ = paused;
    for (const SampledProcess& process : processes_) process.block->drops_samples = !is_measuring();
}

void SamplerRecording::stop() {
    is_stopped_ = was_stopped_early_ = true;
    for (const SampledProcess& process : processes_) process.block->drops_samples = true;
}

OwnedDescriptor SamplerRecording::answer(const Request& request) {
    return SharedMemory<SampleBlock>::is_asked_for(request) ? add_process(request) : OwnedDescriptor{};
}

void SamplerRecording::tick() {
    retire_ended_processes();
    for (SampledProcess& process : processes_) empty_ring(process);
}

void SamplerRecording::flush() {
    for (SampledProcess& process : processes_) {
        read_cpu_clock(process);
        empty_ring(process);
    }
}

OwnedDescriptor SamplerRecording::add_process(const Request& request) {
    retire_ended_processes();  // a script may start thousands between two ticks
    was_asked_ = true;
    std::int64_t earlier_ns = 0;
    for (const auto& [pid, cpu_ns] : last_ended_) earlier_ns = pid == request.sender ? cpu_ns : earlier_ns;
    const auto before_exec = std::ranges::find(processes_, request.sender, &SampledProcess::host_pid);
    if (before_exec != processes_.end()) earlier_ns = reached_cpu_ns(*before_exec);

    SampledProcess& process = processes_.emplace_front(request, ShortThreads{tick_ns_, period_ns_});
    process.earlier_cpu_ns = earlier_ns;
    SampleBlock& block = *process.block;
    block.period_ns = period_ns_;
    block.quick_samples = settings_.quick_samples;
    block.tick_ns = tick_ns_;
    block.by_wall_clock = settings_.by_wall_clock;
    block.by_user_time = by_user_time_;
    block.wants_addresses = settings_.wants_addresses;
    block.drops_samples = !is_measuring();
    return process.block.lend();
}

/// It stops at an entry that is still being written.
void SamplerRecording::empty_ring(SampledProcess& process) {
    if (const std::int64_t first_ns = credible_ns(process.block->first_cpu_ns);
        first_ns != 0 && !std::exchange(process.has_begun, true)) {
        has_begun_ = true;
        const std::int64_t loading_ns = std::max<std::int64_t>(first_ns - process.earlier_cpu_ns, 0);
        measured_ns_ += is_measuring() ? loading_ns : 0;
        begin(process, is_measuring() ? loading_ns : 0);
    }
    SampleRing& ring = process.block->ring;
    const auto take_word = [&ring](std::uint64_t position) {
        const std::uint64_t word = ring.word(position).load(std::memory_order_acquire);
        ring.word(position).store(0, std::memory_order_relaxed);
        return word;
    };
    std::vector<std::uint64_t> words;
    const std::uint64_t first = ring.taken;
    for (std::uint64_t next = first; next - first < SampleRing::size && ring.word(next) != 0;) {
        const std::uint64_t header = take_word(next++);
        words.resize(header % SampleRing::size);
        for (std::uint64_t& word : words) word = take_word(next++);
        ring.taken.store(next, std::memory_order_release);
        take_entry(process, static_cast<SampleEntry>(header >> 32), words);
    }
}

void SamplerRecording::take_entry(SampledProcess& process, SampleEntry kind,
                                  std::span<const std::uint64_t> words) {
    SampleHeadWords head_words{};
    if (kind == SampleEntry::sample && words.size() > head_words.size()) {
        std::copy_n(words.begin(), head_words.size(), head_words.begin());
        const auto head = std::bit_cast<SampleHead>(head_words);
        if (credible_ns(static_cast<std::int64_t>(head.ns)) == 0) return;
        measured_ns_ += static_cast<std::int64_t>(head.ns);
        take_sample(process, head, words.subspan(head_words.size()));
        process.short_threads.note_sample(head, words.subspan(head_words.size()));
    } else if (kind == SampleEntry::thread_end && words.size() == 3) {
        end_thread(process, words.first<3>());
    } else if (kind != SampleEntry::sample && !words.empty()) {
        const std::string_view text{reinterpret_cast<const char*>(words.data() + 1),
                                    words.size_bytes() - sizeof words[0]};
        take_name(process, kind, words[0], text.substr(0, text.find('\0')));
    }
}

void SamplerRecording::end_thread(SampledProcess& process, std::span<const std::uint64_t, 3> words) {
    const std::optional<ShortThreads::Sample> again =
        process.short_threads.note_end(words[0], words[1], credible_ns(static_cast<std::int64_t>(words[2])));
    if (!again) return;
    measured_ns_ += static_cast<std::int64_t>(again->head.ns);
    process.short_threads_ns += static_cast<std::int64_t>(again->head.ns);
    take_sample(process, again->head, again->stack);
}

void SamplerRecording::retire_ended_processes() {
    processes_.remove_if([this](SampledProcess& process) {
        if (process.block.is_in_use()) return false;
        end_process(process);
        return true;
    });
}

void SamplerRecording::end_process(SampledProcess& process) {
    constexpr std::size_t remembered = 64;
    empty_ring(process);
    missed_ns_ += missed_ns(process);
    lost_ns_ += credible_ns(process.block->lost_ns);
    has_lost_signal_ = has_lost_signal_ || process.block->has_lost_signal;
    last_ended_.emplace_back(process.host_pid, std::max(process.cpu_ns, reached_cpu_ns(process)));
    if (last_ended_.size() > remembered) last_ended_.pop_front();
    retire(process);
}

std::optional<Problem> SamplerRecording::end_sampling() {
    // The kernel may release a dead process's memory a moment late.
    const bool all_have_ended =
        wait_until(std::chrono::steady_clock::now() + std::chrono::milliseconds{200}, [this] {
            retire_ended_processes();
            return processes_.empty();
        });
    for (SampledProcess& process : processes_) {
        process.block->drops_samples = true;
        end_process(process);
    }
    processes_.clear();

    if (!has_begun_ && was_asked_) {
        return Problem{.what = "the sampler got no memory for its samples, so there is no profile",
                       .remedy = "check the limits on files and memory: ulimit -f -n -v"};
    }
    if (!has_begun_) {
        return Problem{
            .what = "the sampler was never loaded into the program, so there is no profile",
            .cause = "it cannot be loaded into a static or setuid program, or into one that fails to start",
            .remedy = "for a static program, use --tool=perf"};
    }
    if (const auto program = find_escaped_program(context_.rank_folder))
        return escaped_program("the sampler never entered " + *program + ", so it has no profile");
    if (all_have_ended) return explain_unsampled_time();
    return Problem{
        .what = "a process kept running after the program ended, and its later samples are missing",
        .remedy = "let the program, or the script that starts it, wait for its children"};
}

/// The processes' own clocks tell it while they run. The program's usage, at its end, also covers processes
/// that the sampler never entered.
std::int64_t SamplerRecording::unsampled_ns() const {
    if (settings_.by_wall_clock) return 0;
    std::int64_t ns = missed_ns_;
    for (const SampledProcess& process : processes_) ns += missed_ns(process);
    if (const std::optional<Usage> usage = context_.pauses->measured_usage()) {
        const bool has_paused = context_.pauses->block().switches != 0;
        ns = std::max(has_paused ? 0 : ns, usage->cpu_ns - measured_ns_);
    }
    return ns > std::max(4 * period_ns_, measured_ns_ / 200) ? ns : 0;
}

/// The program has ended, so the kernel has added its time to that of this process's children.
std::int64_t SamplerRecording::unseen_kernel_ns() const {
    rusage used{};
    if (!by_user_time_ || getrusage(RUSAGE_CHILDREN, &used) != 0) return 0;
    return std::min(used.ru_stime.tv_sec * one_second_ns + used.ru_stime.tv_usec * 1000, unsampled_ns());
}

std::optional<std::string> SamplerRecording::describe_large_gap(std::int64_t ns) const {
    const std::int64_t cpu_ns = measured_ns_ + unsampled_ns();
    if (was_stopped_early_ || ns < one_second_ns / 4 || ns < cpu_ns / 4) return std::nullopt;
    return format_percent(static_cast<double>(ns), static_cast<double>(cpu_ns)) +
           " of the CPU time has no samples";
}

void SamplerRecording::warn_of_kernel_time(RankEnd& end) const {
    const std::optional<std::string> gap = describe_large_gap(unseen_kernel_ns());
    if (!gap) return;
    add_warning(end, {.what = *gap + ", because it was spent in the kernel",
                      .cause = "on a kernel as old as this one, such samples would interrupt system calls",
                      .remedy = "--tool=strace shows the time of each system call"});
}

std::optional<Problem> SamplerRecording::explain_unsampled_time() const {
    const std::int64_t ns = unsampled_ns() - unseen_kernel_ns();
    const std::optional<std::string> gap = describe_large_gap(ns);
    if (!gap) return std::nullopt;
    const std::string& what = *gap;
    if (has_lost_signal_) {
        return Problem{.what = what,
                       .cause = "the program blocks and uses signal " + std::to_string(sample_signal) +
                                ", so the sampler's timers have left it to the program",
                       .remedy = "perf needs no signal: --tool=perf"};
    }
    if (lost_ns_ > ns / 2) {
        return Problem{.what = what,
                       .cause = "they came faster than mpiprof-rank could take them, or its disk held it up",
                       .remedy = "lower --frequency, or choose a faster file system with -o DIR"};
    }
    return Problem{
        .what = what,
        .cause =
            "a thread blocked signals without the C library, or short processes fell between the timer's ticks,\n"
            "or a process ran without mpiprof in it, as a static program does",
        .remedy = "perf samples those too: --tool=perf"};
}

}  // namespace mpiprof
