#include "wrappers/inject/gperftools/walker_calls.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "wrappers/inject/crash/interposed.hpp"
#include "wrappers/inject/crash/profiler_hooks.hpp"
#include "wrappers/inject/gperftools/walker.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"

namespace mpiprof {
namespace {

using Pipe = std::array<int, 2>;
using ObjectVisitor = int (*)(dl_phdr_info*, std::size_t, void*);

constinit Interposed<int(int*, int)> next_pipe2{"pipe2"};
constinit Interposed<int(ObjectVisitor, void*)> next_dl_iterate_phdr{"dl_iterate_phdr"};

constinit Pipe walker_pipe{-1, -1};
constinit ino_t walker_pipe_inode = 0;
constinit bool lookup_failed = false;

/// 0 where it is no pipe.
ino_t pipe_inode(int descriptor) {
    struct stat status {};
    system_call(SYS_fstat, descriptor, &status);
    return S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

/// Each end gets the first free descriptor from its number in `lowest` on, or a negative number.
Pipe open_pipe(const Pipe& lowest) {
    Pipe ends{-1, -1};
    if (system_call(SYS_pipe2, ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return ends;
    for (std::size_t i = 0; i < ends.size(); ++i) {
        const long moved = system_call(SYS_fcntl, ends[i], F_DUPFD_CLOEXEC, lowest[i]);
        system_call(SYS_close, std::exchange(ends[i], static_cast<int>(moved)));
    }
    return ends;
}

/// Far above the descriptors that a script would choose for files of its own.
int open_walker_pipe(int* ends) {
    const int lowest = static_cast<int>(std::min(512L, sysconf(_SC_OPEN_MAX) / 2));
    walker_pipe = open_pipe({lowest, lowest});
    walker_pipe_inode = pipe_inode(walker_pipe[0]);
    std::ranges::copy(walker_pipe, ends);
    return std::ranges::min(walker_pipe) >= 0 ? 0 : -1;
}

struct Lookup {
    ObjectVisitor visit;
    void* data;
    dl_phdr_info* object = nullptr;
    std::size_t size = 0;
    int result = -1;
};

/// A fault must not jump out of the loader, which would then stay locked.
int visit_guarded(dl_phdr_info* object, std::size_t size, void* data) {
    const Lookup& asked = *static_cast<const Lookup*>(data);
    Lookup lookup{asked.visit, asked.data, object, size};
    const auto visit = [](void* closure) {
        Lookup& one = *static_cast<Lookup*>(closure);
        one.result = one.visit(one.object, one.size, one.data);
    };
    if (!mpiprof_run_guarded(visit, &lookup, 0)) lookup_failed = true;
    return lookup.result;
}

[[gnu::noinline]] int look_up_guarded(ObjectVisitor visit, void* data) {
    Lookup lookup{visit, data};
    return next_dl_iterate_phdr(visit_guarded, static_cast<void*>(&lookup));
}

}  // namespace

void find_walker_calls() {
    next_pipe2.find();
    next_dl_iterate_phdr.find();
}

bool restore_walker_pipe() {
    const auto is_ours = [](int end) { return pipe_inode(end) == walker_pipe_inode; };
    const auto is_taken = [&](int end) { return !is_ours(end) && system_call(SYS_fcntl, end, F_GETFD) >= 0; };
    if (walker_pipe_inode == 0 || std::ranges::all_of(walker_pipe, is_ours)) return true;
    if (std::ranges::any_of(walker_pipe, is_taken)) return false;
    for (const int end : walker_pipe) {
        if (is_ours(end)) system_call(SYS_close, end);
    }
    const Pipe again = open_pipe(walker_pipe);
    if (again == walker_pipe) {
        walker_pipe_inode = pipe_inode(again[0]);
        return true;
    }
    for (const int end : again) system_call(SYS_close, end);
    return false;
}

bool take_lookup_failure() {
    return std::exchange(lookup_failed, false);
}

MPIPROF_INTERPOSER int pipe2(int ends[2], int flags) noexcept {
    return is_walking() ? open_walker_pipe(ends) : next_pipe2(ends, flags);
}

/// glibc lists the namespace that its return address lies in, so the program's call must end in a jump.
MPIPROF_INTERPOSER int dl_iterate_phdr(ObjectVisitor visit, void* data) {
    return is_walking() ? look_up_guarded(visit, data) : next_dl_iterate_phdr(visit, data);
}

}  // namespace mpiprof
