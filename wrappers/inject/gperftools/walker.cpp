#include "wrappers/inject/gperftools/walker.hpp"

#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/linked_object.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

/// As in gperftools' profiler.h, which the build does not need.
using GetStackTrace = int (*)(std::uintptr_t* addresses, int most, int skipped, const void* context);
constexpr const char* walker_name = "ProfilerGetStackTrace";

constexpr std::int64_t loader_patience_ns = 50 * millisecond_ns;
constexpr std::int64_t walker_patience_ns = second_ns;
constexpr int most_loader_waits = 20;

using Pipe = std::array<int, 2>;
using ObjectVisitor = int (*)(dl_phdr_info*, std::size_t, void*);

constinit Interposed<int(int*, int)> next_pipe2{"pipe2"};
constinit Interposed<int(ObjectVisitor, void*)> next_dl_iterate_phdr{"dl_iterate_phdr"};

constinit GetStackTrace get_stack_trace = nullptr;
constinit std::atomic<bool> walker_failed{};
constinit std::atomic<int> loader_waits{};
constinit Pipe walker_pipe{-1, -1};
constinit std::atomic<ino_t> walker_pipe_inode{};
constinit std::atomic<bool> restoring_pipe{};
constinit thread_local bool walking = false;
constinit thread_local bool lookup_failed = false;

/// Two copies of gperftools would share their variables, so a program that has one lends it to us.
/// Ours is loaded locally, so that its libunwind does not take over the program's exceptions.
void* open_gperftools() {
    if (dlsym(RTLD_DEFAULT, walker_name) != nullptr) return dlopen(nullptr, RTLD_NOW);
    const char* const found = std::getenv(libprofiler_variable);
    void* const library = found != nullptr ? dlopen(found, RTLD_NOW | RTLD_LOCAL) : nullptr;
    // A container may be unable to load the host's, and have its own.
    return library != nullptr ? library : dlopen(libprofiler_name, RTLD_NOW | RTLD_LOCAL);
}

/// Newer builds of gperftools follow frame pointers, which most code lacks, unless a variable says otherwise
/// while they load. The user's own setting comes first, and wins. A build without libunwind complains.
void* open_with_libunwind() {
    std::size_t count = 0;
    while (environ[count] != nullptr) ++count;
    auto** const variables = static_cast<char**>(alloca((count + 2) * sizeof(char*)));
    std::copy_n(environ, count, variables);
    variables[count] = const_cast<char*>("TCMALLOC_STACKTRACE_METHOD=libunwind");
    variables[count + 1] = nullptr;

    std::FILE* const muted = fopencookie(nullptr, "w", {});
    std::FILE* const program_stderr = std::exchange(stderr, muted != nullptr ? muted : stderr);
    char** const program_variables = std::exchange(environ, variables);
    void* const library = open_gperftools();
    environ = program_variables;
    stderr = program_stderr;
    if (muted != nullptr) std::fclose(muted);
    return library;
}

/// The first walk allocates and opens libunwind's pipe, which no signal handler may do. It also shows
/// whether the walker finds the caller of an ordinary function, such as this one.
[[gnu::noinline]] bool first_walk_finds_caller() {
    std::array<std::uintptr_t, most_handler_frames> walked{};
    ucontext_t here{};
    getcontext(&here);
    walking = true;
    get_stack_trace(walked.data(), most_handler_frames, 0, &here);
    walking = false;
    const auto caller = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
    return std::ranges::find(walked, caller) != walked.end();
}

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

bool is_walker_pipe(int end) {
    return pipe_inode(end) == walker_pipe_inode;
}

/// False while the program uses the pipe's descriptors for files of its own.
bool reopen_walker_pipe() {
    const auto is_taken = [](int end) {
        return !is_walker_pipe(end) && system_call(SYS_fcntl, end, F_GETFD) >= 0;
    };
    if (std::ranges::any_of(walker_pipe, is_taken)) return false;
    for (const int end : walker_pipe) {
        if (is_walker_pipe(end)) system_call(SYS_close, end);
    }
    const Pipe again = open_pipe(walker_pipe);
    if (again == walker_pipe) {
        walker_pipe_inode = pipe_inode(again[0]);
        return true;
    }
    for (const int end : again) system_call(SYS_close, end);
    return false;
}

/// The program may have closed it. One thread puts it back, and the others do not wait for that.
bool has_walker_pipe() {
    const auto is_whole = [] {
        return walker_pipe_inode == 0 || std::ranges::all_of(walker_pipe, is_walker_pipe);
    };
    if (is_whole()) return true;
    if (restoring_pipe.exchange(true)) return false;
    const bool is_restored = is_whole() || reopen_walker_pipe();
    restoring_pipe = false;
    return is_restored;
}

/// A fault must not jump out of the loader, which would then stay locked.
[[gnu::noinline]] int look_up_guarded(ObjectVisitor visit, void* data) {
    auto guarded = [&](dl_phdr_info* object, std::size_t size) {
        int result = -1;
        if (!run_guarded([&] { result = visit(object, size, data); })) lookup_failed = true;
        return result;
    };
    const ObjectVisitor step = [](dl_phdr_info* object, std::size_t size, void* closure) {
        return (*static_cast<decltype(guarded)*>(closure))(object, size);
    };
    return next_dl_iterate_phdr(step, static_cast<void*>(&guarded));
}

struct Walk {
    ucontext_t* context;
    StackBuffer* buffer;
    std::size_t depth = 0;
    std::uintptr_t own_frame = 0;
};

/// Leaves the buffer's first entry free for the interrupted instruction, and the last for the mark.
void call_walker(void* data) {
    Walk& walk = *static_cast<Walk*>(data);
    walk.own_frame = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
    walk.depth = static_cast<std::size_t>(
        get_stack_trace(walk.buffer->data() + 1, std::tuple_size_v<StackBuffer> - 2, 0, walk.context));
}

/// The return addresses above the interrupted instruction, within the buffer.
std::span<std::uintptr_t> walk_callers(ucontext_t& context, StackBuffer& buffer, bool loader_is_free) {
    Walk walk{&context, &buffer};
    if (loader_is_free && !walker_failed && has_walker_pipe()) {
        walking = true;
        // A walk that was abandoned has left its locks and flags behind.
        if (!run_guarded(call_walker, &walk, walker_patience_ns)) walker_failed = true;
        walking = false;
    }
    const auto frames = std::span{buffer}.subspan(1, walk.depth);
    const auto inner = frames.first(std::min(frames.size(), most_handler_frames));
    const auto interrupted = std::ranges::find(inner, machine::instruction_pointer(context.uc_mcontext));
    if (interrupted != inner.end()) return {interrupted + 1, frames.end()};
    const bool stayed_in_handler = std::ranges::find(inner, walk.own_frame) != inner.end();
    return stayed_in_handler ? frames.first(0) : frames;
}

}  // namespace

void find_walker_calls() {
    find_all(next_pipe2, next_dl_iterate_phdr);
}

void* load_walker(SampleBlock& block) {
    walking = true;
    void* const library = open_with_libunwind();
    walking = false;
    if (library != nullptr) get_stack_trace = reinterpret_cast<GetStackTrace>(dlsym(library, walker_name));
    const char* const error = dlerror();
    if (get_stack_trace == nullptr) {
        std::snprintf(block.load_error.data(), block.load_error.size(), "%s", error);
        return nullptr;
    }
    if (!first_walk_finds_caller()) block.walks_by_frame_pointers = true;
    return library;
}

/// The signal may have come just as this thread took the loader's lock. Unlike the walker's, this wait for it
/// can be abandoned with nothing left behind.
std::uint64_t count_loader_changes() {
    std::uint64_t changes = 0;
    if (loader_waits >= most_loader_waits) return changes;
    const auto count = [&changes](const dl_phdr_info& object) {
        changes = object.dlpi_adds + object.dlpi_subs;
        return false;
    };
    if (run_guarded([&] { for_each_object(count); }, loader_patience_ns)) {
        loader_waits = 0;
    } else if (++loader_waits >= most_loader_waits) {
        walker_failed = true;
    }
    return changes;
}

std::span<const std::uintptr_t> walk_interrupted_stack(ucontext_t& context, StackBuffer& buffer,
                                                       bool loader_is_free) {
    const std::span<std::uintptr_t> callers = walk_callers(context, buffer, loader_is_free);
    std::uintptr_t* const stack = callers.data() - 1;
    stack[0] = machine::instruction_pointer(context.uc_mcontext);
    std::size_t depth = std::min(callers.size() + 1, deepest_sampled_stack);
    if (std::exchange(lookup_failed, false) || callers.empty() || depth <= callers.size())
        stack[depth++] = cut_stack_mark;
    return {stack, depth};
}

bool is_walking() {
    return walking;
}

bool has_walker_failed() {
    return walker_failed;
}

MPIPROF_INTERPOSER int pipe2(int ends[2], int flags) noexcept {
    return is_walking() ? open_walker_pipe(ends) : next_pipe2(ends, flags);
}

/// glibc lists the namespace that its return address lies in, so the program's call must end in a jump.
MPIPROF_INTERPOSER int dl_iterate_phdr(ObjectVisitor visit, void* data) {
    return is_walking() ? look_up_guarded(visit, data) : next_dl_iterate_phdr(visit, data);
}

}  // namespace mpiprof
