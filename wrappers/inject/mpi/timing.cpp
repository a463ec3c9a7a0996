#include "wrappers/inject/mpi/timing.hpp"

#include <sys/resource.h>

#include "wrappers/inject/regions/pausing.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/threads.hpp"

namespace mpiprof {

constinit std::atomic<MpiBlock*> mpi_block{};
constinit thread_local CallTimer call_timer;

namespace {

constinit std::atomic<bool> was_refused{};
constinit SpinLock places_lock;  ///< for new threads and new sites

// For the threads that find no place in the block, and for a process that has no block.
constinit MpiThread unseen_thread{};
constinit MpiTally unseen_tally{};

/// At the first call, since most processes of a job script make none.
MpiBlock* find_block() {
    MpiBlock* known = mpi_block;
    if (known != nullptr || was_refused) return known;
    MpiBlock* const mapped = map_shared_block<MpiBlock>();
    was_refused = mapped == nullptr;
    if (mpi_block.compare_exchange_strong(known, mapped)) return mapped;
    unmap_shared_block(mapped);
    return known;
}

/// The child counts its own calls, in a block of its own.
void leave_parents_block() {
    call_timer.forget_place();
    places_lock.unlock();
    unmap_shared_block(mpi_block.exchange(nullptr));
}

MpiThread* free_place(MpiBlock& block, bool is_main, std::int32_t tid) {
    for (std::uint32_t place = is_main ? 0 : 1; place < block.threads.size(); ++place) {
        MpiThread& thread = block.threads[place];
        if (thread.tid != 0) continue;
        thread.tid = tid;
        block.threads_used = std::max<std::uint32_t>(block.threads_used, place + 1);
        return &thread;
    }
    return &unseen_thread;
}

[[gnu::cold, gnu::noinline]] MpiTally* add_site(MpiSites& sites, MpiSiteKey site) {
    places_lock.lock();
    MpiTally* tally = sites.table.find(site);
    if (tally == nullptr) tally = sites.table.insert(site);
    places_lock.unlock();
    if (tally != nullptr) return tally;
    sites.is_full = true;
    return &sites.without_room[static_cast<std::size_t>(function_of_site(site))];
}

}  // namespace

void start_timing() {
    add_hooks({.thread_ends = [] { call_timer.give_up_place(); }, .forked = leave_parents_block});
}

std::int64_t CallTimer::ThisThread::cpu_ns() {
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

std::int64_t CallTimer::ThisThread::blocks_read_or_written() {
    rusage usage{};
    system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_inblock + usage.ru_oublock;
}

[[gnu::cold, gnu::noinline]] void CallTimer::take_place() {
    const KeptErrno kept;
    const long tid = system_call(SYS_gettid);
    is_main_ = tid == system_call(SYS_getpid);
    shown_ = &unseen_thread;
    MpiBlock* const block = find_block();
    if (block == nullptr) return;
    expect_thread_end();
    places_lock.lock();
    shown_ = free_place(*block, is_main_, static_cast<std::int32_t>(tid));
    places_lock.unlock();
}

void CallTimer::give_up_place() {
    abandon();
    if (shown_ != nullptr) shown_->tid = 0;
    forget_place();
}

void CallTimer::choose_site(MpiSiteKey site) {
    site_ = site;
    tally_ = &unseen_tally;
    if (MpiBlock* const block = mpi_block.load(std::memory_order_relaxed)) {
        MpiSites& sites = is_main_ ? block->main_sites : block->thread_sites;
        tally_ = sites.table.find(site);
        if (tally_ == nullptr) tally_ = add_site(sites, site);
    }
}

/// The thread's place comes first, so that mpiprof-rank never sees the time twice.
void CallTimer::add_time(std::int64_t ns, std::int64_t next_entered_ns) {
    shown_->changes += 1;
    std::atomic_thread_fence(std::memory_order_release);
    shown_->entered_ns = next_entered_ns;
    (is_mpi_startup(function_of_site(site_)) ? shown_->startup_ns : shown_->mpi_ns) += ns;
    std::atomic_thread_fence(std::memory_order_release);
    shown_->changes += 1;
    if (is_counted_) add(tally_->wall_ns, ns);
}

[[gnu::noinline]] void CallTimer::read_cpu_clock(std::int64_t now_ns) {
    MpiBlock* const block = mpi_block.load(std::memory_order_relaxed);
    next_reading_ns_ = INT64_MAX;
    if (!is_main_ || block == nullptr) return;
    rusage usage{};
    system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    next_reading_ns_ = block->outside.take_reading(now_ns, shown_->mpi_ns + shown_->startup_ns,
                                                   usage.ru_nvcsw + usage.ru_nivcsw, ThisThread::cpu_ns);
}

void CallTimer::begin_timed(MpiSiteKey site, bool polls) {
    began_ns_ = clock_.now_ns();
    if (shown_ == nullptr) take_place();
    is_counted_ = pause_switches() % 2 == 0;
    if (loop_.is_open()) [[unlikely]]
        add_time(loop_.next_call(began_ns_, polls), began_ns_);
    if (site != site_) choose_site(site);
    left_ns_ = 0;
    shown_->site = site;
    if (!loop_.is_open()) [[likely]] {
        entered_ = {began_ns_, shown_->mpi_ns};
        for (MpiOperation& operation : shown_->operations) operation.kind = OperationKind::none;
        shown_->awaits_unknown_request = false;
        shown_->last_poll_ns = 0;
        shown_->started_ns = began_ns_;
    }
    shown_->entered_ns = began_ns_;
    if (began_ns_ >= next_reading_ns_) read_cpu_clock(began_ns_);
}

ThreadMoment CallTimer::left() {
    if (left_ns_ == 0) left_ns_ = clock_.now_ns();
    return {left_ns_,
            shown_->mpi_ns + (left_ns_ - (is_timed_ ? began_ns_ : std::int64_t{shown_->last_poll_ns}))};
}

/// A call that completes many requests may take a little longer for each.
bool CallTimer::is_small_call(std::int64_t ns) const {
    constexpr std::int64_t longest_request_ns = 2000;
    return messages_ != 0 && largest_ <= largest_small_message &&
           ns <= longest_small_call_ns + messages_ * longest_request_ns;
}

void CallTimer::end_timed(bool is_failed_poll) {
    if (shown_ == nullptr) return;  // the call has forked, and this is the child
    const std::int64_t end_ns = left().ns;
    is_counted_ = pause_switches() % 2 == 0;
    add_time(is_timed_ ? end_ns - began_ns_ : loop_.found_in_batch(end_ns), 0);
    if (is_counted_) add(tally_->calls, 1);
    if (is_failed_poll) {
        loop_.poll_failed(began_ns_, end_ns, coarse_ns());
        shown_->longest_sleep_ns = loop_.longest_sleep_ns();
        shown_->last_poll_ns = end_ns;
    } else {
        const std::int64_t whole_ns = end_ns - entered_.ns;
        if (is_counted_ && is_small_call(whole_ns)) add(tally_->small_ns, whole_ns);
        loop_.close();
        shown_->started_ns = 0;
        shown_->progress += 1;
    }
    largest_ = messages_ = 0;
    if (end_ns >= next_reading_ns_) read_cpu_clock(end_ns);
}

void CallTimer::abandon() {
    loop_ = {};
    if (shown_ != nullptr) shown_->entered_ns = shown_->started_ns = 0;
}

}  // namespace mpiprof
