#include "wrappers/rank/mpi_processes.hpp"

#include <algorithm>

namespace mpiprof {
namespace {

/// A thread shows that it has left a polling loop only at its next call. So the loop is taken to go on for as
/// long as its own sleeps, or the scheduler, may keep the next poll away.
bool is_still_polling(const MpiThread& thread, std::int64_t now_ns, std::int64_t patience_ns) {
    const std::int64_t last_ns = thread.last_poll_ns;
    const std::int64_t sleep_ns = std::clamp<std::int64_t>(thread.longest_sleep_ns, 0, INT64_MAX / 4);
    return thread.started_ns != 0 && last_ns > 0 && now_ns - last_ns <= 2 * sleep_ns + patience_ns;
}

std::optional<OpenMpiCall> open_call_of(const MpiThread& thread, Moment now) {
    constexpr std::int64_t longest_wait_for_core_ns = 200'000'000;
    const std::int64_t started_ns = thread.started_ns;
    const bool is_polling =
        is_still_polling(thread, now.time_since_epoch().count(), longest_wait_for_core_ns);
    if (started_ns <= 0 || !(is_polling || thread.entered_ns != 0) || !is_valid_site(thread.site))
        return std::nullopt;
    OpenMpiCall call{.tid = thread.tid,
                     .site = thread.site,
                     .started = Moment{std::chrono::nanoseconds{started_ns}},
                     .is_polling = thread.last_poll_ns != 0,
                     .has_unknown_operations = thread.awaits_unknown_request};
    for (const MpiOperation& operation : thread.operations) {
        if (operation.kind != OperationKind::none) call.operations.push_back(operation);
    }
    return call;
}

bool is_file_site(MpiSiteKey site) {
    return is_valid_site(site) &&
           mpi_function_names[static_cast<std::size_t>(function_of_site(site))].starts_with("MPI_File_");
}

}  // namespace

MpiThreadTime time_in_mpi(const MpiThread& thread, Moment now) {
    constexpr std::int64_t longest_batch_of_polls_ns = 100'000;
    constexpr int most_tries = 100;  // a thread may have died, or lost its core, in the middle of a change
    const std::int64_t now_ns = now.time_since_epoch().count();
    MpiThreadTime time;
    for (int tries = 0; tries < most_tries; ++tries) {
        const std::uint32_t changes = thread.changes;
        std::atomic_thread_fence(std::memory_order_acquire);
        time = {thread.mpi_ns, thread.startup_ns,
                is_still_polling(thread, now_ns, longest_batch_of_polls_ns)};
        const MpiSiteKey site = thread.site;
        if (const std::int64_t entered_ns = thread.entered_ns; entered_ns > 0) {
            (is_mpi_startup(function_of_site(is_valid_site(site) ? site : 0)) ? time.startup_ns
                                                                              : time.mpi_ns) +=
                std::max<std::int64_t>(now_ns - entered_ns, 0);
            time.is_inside = true;
        }
        std::atomic_thread_fence(std::memory_order_acquire);
        if (changes % 2 == 0 && changes == thread.changes) break;
    }
    return time;
}

std::int64_t time_in_file_calls(const MpiBlock& block, Moment now) {
    const std::int64_t now_ns = now.time_since_epoch().count();
    std::int64_t ns = 0;
    for (const auto& [site, next, tally] : block.main_sites.table.entries()) {
        // The program can overwrite these.
        if (is_file_site(site))
            ns = std::min(ns + std::clamp<std::int64_t>(tally.wall_ns, 0, now_ns), now_ns);
    }
    const MpiThread& thread = block.threads.front();
    const std::int64_t entered_ns = thread.entered_ns;
    return entered_ns > 0 && entered_ns < now_ns && is_file_site(thread.site) ? ns + now_ns - entered_ns : ns;
}

MpiState mpi_state(const MpiBlock& block, Moment now) {
    MpiState state;
    for (const MpiThread& thread : block.used_threads()) {
        state.progress += thread.progress;
        if (std::optional<OpenMpiCall> call = open_call_of(thread, now)) {
            call->is_of_main_thread = &thread == block.threads.data();
            state.calls.push_back(std::move(*call));
        }
    }
    for (const auto& [handle, next, request] : block.requests.entries()) {
        if (handle == 0 || !request.is_active || request.operation.kind == OperationKind::none) continue;
        state.requests.push_back(request.operation);
        for (OpenMpiCall& call : state.calls) {
            if (call.started.time_since_epoch().count() == request.awaited_since_ns)
                call.operations.push_back(request.operation);
        }
    }
    for (const auto& [handle, next, communicator] : block.communicators.entries()) {
        if (handle != 0 && communicator.size != 0) state.communicators.push_back(communicator);
    }
    return state;
}

}  // namespace mpiprof
