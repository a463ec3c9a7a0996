#include "wrappers/watch/wait_reason.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>

#include "wrappers/watch/open_files.hpp"

namespace mpiprof {
namespace {

/// How a call names its file.
enum class FileArgument { none, descriptor, path, path_in_folder };

struct KnownCall {
    long number;
    WaitReason reason;
    FileArgument file = FileArgument::none;
};

using enum WaitReason;
using enum FileArgument;

// Linux 4.18's headers lack these, which have one number on all processors.
constexpr long io_uring_enter_call = 426;
constexpr long openat2_call = 437;
constexpr long faccessat2_call = 439;
constexpr long futex_waitv_call = 449;

// clang-format off
constexpr auto known_calls = std::to_array<KnownCall>({
    {SYS_read, reading, descriptor}, {SYS_pread64, reading, descriptor}, {SYS_readv, reading, descriptor},
    {SYS_preadv, reading, descriptor}, {SYS_preadv2, reading, descriptor}, {SYS_readahead, reading, descriptor},
    {SYS_fadvise64, reading, descriptor}, {SYS_lseek, reading, descriptor}, {SYS_io_getevents, reading},
    {io_uring_enter_call, reading},

    {SYS_write, writing, descriptor}, {SYS_pwrite64, writing, descriptor}, {SYS_writev, writing, descriptor},
    {SYS_pwritev, writing, descriptor}, {SYS_pwritev2, writing, descriptor}, {SYS_sendfile, writing, descriptor},
    {SYS_copy_file_range, writing, descriptor}, {SYS_fallocate, writing, descriptor}, {SYS_io_submit, writing},

    {SYS_fsync, syncing, descriptor}, {SYS_fdatasync, syncing, descriptor}, {SYS_syncfs, syncing, descriptor},
    {SYS_sync_file_range, syncing, descriptor}, {SYS_sync, syncing}, {SYS_msync, syncing},

    {SYS_close, metadata}, {SYS_fstat, metadata, descriptor}, {SYS_ftruncate, metadata, descriptor},
    {SYS_getdents64, metadata, descriptor}, {SYS_fchmod, metadata, descriptor}, {SYS_fstatfs, metadata, descriptor},
    {SYS_truncate, metadata, path}, {SYS_statfs, metadata, path}, {SYS_chdir, metadata, path},
    {SYS_getxattr, metadata, path}, {SYS_openat, metadata, path_in_folder}, {openat2_call, metadata, path_in_folder},
    {SYS_newfstatat, metadata, path_in_folder}, {SYS_statx, metadata, path_in_folder},
    {SYS_faccessat, metadata, path_in_folder}, {faccessat2_call, metadata, path_in_folder},
    {SYS_unlinkat, metadata, path_in_folder}, {SYS_mkdirat, metadata, path_in_folder},
    {SYS_renameat, metadata, path_in_folder}, {SYS_renameat2, metadata, path_in_folder},
    {SYS_readlinkat, metadata, path_in_folder}, {SYS_linkat, metadata, path_in_folder},
    {SYS_fchmodat, metadata, path_in_folder}, {SYS_utimensat, metadata, path_in_folder}, {SYS_symlinkat, metadata},

    {SYS_nanosleep, WaitReason::sleep}, {SYS_clock_nanosleep, WaitReason::sleep}, {SYS_rt_sigsuspend, WaitReason::sleep},
    {SYS_rt_sigtimedwait, WaitReason::sleep},
    {SYS_futex, lock}, {futex_waitv_call, lock}, {SYS_flock, lock}, {SYS_fcntl, lock}, {SYS_semop, lock},
    {SYS_semtimedop, lock},
    {SYS_wait4, child}, {SYS_waitid, child},
    {SYS_recvfrom, channel}, {SYS_recvmsg, channel}, {SYS_sendto, channel}, {SYS_sendmsg, channel},
    {SYS_accept, channel}, {SYS_accept4, channel}, {SYS_connect, channel}, {SYS_epoll_pwait, channel},
    {SYS_ppoll, channel}, {SYS_pselect6, channel},
#ifdef __x86_64__
    {SYS_open, metadata, path}, {SYS_creat, metadata, path}, {SYS_stat, metadata, path}, {SYS_lstat, metadata, path},
    {SYS_access, metadata, path}, {SYS_unlink, metadata, path}, {SYS_rename, metadata, path},
    {SYS_mkdir, metadata, path}, {SYS_rmdir, metadata, path}, {SYS_readlink, metadata, path},
    {SYS_link, metadata, path}, {SYS_chmod, metadata, path}, {SYS_symlink, metadata},
    {SYS_pause, WaitReason::sleep}, {SYS_epoll_wait, channel}, {SYS_poll, channel}, {SYS_select, channel},
#endif
});
// clang-format on

/// poll and select without descriptors are old ways to sleep.
bool waits_for_nothing(const BlockingCall& call) {
#ifdef __x86_64__
    if (call.number == SYS_poll) return call.arguments[1] == 0;
    if (call.number == SYS_select) return call.arguments[0] == 0;
#endif
    return (call.number == SYS_ppoll && call.arguments[1] == 0) ||
           (call.number == SYS_pselect6 && call.arguments[0] == 0);
}

/// As the process has it, so perhaps relative. The kernel copies up to the first page that is not mapped.
std::string text_in(pid_t process, std::uint64_t address) {
    std::array<char, PATH_MAX + 1> text{};
    const iovec here{text.data(), PATH_MAX};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
    const iovec there{reinterpret_cast<void*>(address), PATH_MAX};
    process_vm_readv(process, &here, 1, &there, 1, 0);
    return text.data();
}

Wait wait_for_path(const std::filesystem::path& folder, pid_t process, int base, std::uint64_t address,
                   char state) {
    std::error_code gone;
    const std::filesystem::path link =
        base == AT_FDCWD ? folder / "cwd" : folder / "fd" / std::to_string(base);
    const std::filesystem::path file =
        (std::filesystem::read_symlink(link, gone) / text_in(process, address)).lexically_normal();
    // Opening a named pipe waits for the other end.
    const bool is_pipe = state == 'S' && is_named_pipe(file);
    return {is_pipe ? channel : metadata, file};
}

Wait wait_for_descriptor(const std::filesystem::path& folder, int number, WaitReason reason, char state) {
    const std::optional<OpenFile> file = open_file_of(folder, number);
    if (!file) return {state == 'D' ? reason : other};
    if (!file->is_file) return {channel, file->name};
    const bool waits_for_disk = reason == writing && (file->flags & (O_DSYNC | O_DIRECT)) != 0;
    return {waits_for_disk ? syncing : reason, file->name};
}

}  // namespace

Wait explain_wait(pid_t process, char state, const std::optional<BlockingCall>& call) {
    if (state == 'T' || state == 't') return {stopped};
    // Almost all sleep that no signal can end is for a disk or a file server.
    if (!call) return {state == 'D' ? paging : other};
    const auto known = std::ranges::find(known_calls, call->number, &KnownCall::number);
    if (known == known_calls.end()) return {other};
    if (waits_for_nothing(*call)) return {WaitReason::sleep};

    const std::filesystem::path folder = "/proc/" + std::to_string(process);
    const auto first = static_cast<int>(call->arguments[0]);
    switch (known->file) {
        case none: break;
        case descriptor: return wait_for_descriptor(folder, first, known->reason, state);
        case path: return wait_for_path(folder, process, AT_FDCWD, call->arguments[0], state);
        case path_in_folder: return wait_for_path(folder, process, first, call->arguments[1], state);
    }
    return {known->reason};
}

ThreadState thread_state_of(WaitReason reason) {
    if (is_file_wait(reason)) return ThreadState::file;
    if (reason == WaitReason::sleep) return ThreadState::sleep;
    if (reason == lock) return ThreadState::lock;
    return reason == child ? ThreadState::child : ThreadState::other;
}

}  // namespace mpiprof
