#include "wrappers/inject/gperftools/walker.hpp"

#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "wrappers/inject/crash/kernel_signals.hpp"
#include "wrappers/inject/crash/machine.hpp"
#include "wrappers/inject/crash/profiler_hooks.hpp"
#include "wrappers/inject/gperftools/walker_calls.hpp"
#include "wrappers/rundir/gperftools_part.hpp"

namespace mpiprof {
namespace {

/// As in gperftools' profiler.h, which the build does not need.
using GetStackTrace = int (*)(std::uintptr_t* addresses, int most, int skipped, const void* context);
constexpr const char* walker_name = "ProfilerGetStackTrace";

/// Some of gperftools' methods start inside the signal handler, and some at the interrupted instruction.
constexpr std::size_t most_handler_frames = 16;

constexpr std::int64_t loader_patience_ns = 50 * millisecond_ns;
constexpr std::int64_t walker_patience_ns = second_ns;
constexpr int most_loader_waits = 20;

constinit GetStackTrace get_stack_trace = nullptr;
constinit std::atomic<bool>* failure_flag = nullptr;
constinit std::array<std::uintptr_t, most_handler_frames + deepest_sampled_stack + 2> walked{};
constinit int loader_waits = 0;
constinit thread_local bool walking = false;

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
    ucontext_t here{};
    getcontext(&here);
    walking = true;
    get_stack_trace(walked.data(), most_handler_frames, 0, &here);
    walking = false;
    const auto caller = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
    return std::ranges::find(walked, caller) != walked.end();
}

void give_up_walking() {
    get_stack_trace = nullptr;
    *failure_flag = true;
}

/// The walker takes the loader's lock. Where the signal came just as this thread took it, that would wait
/// for ever. Here the wait can be abandoned with nothing left behind.
bool loader_is_free() {
    const auto visit_loader = [](void*) {
        dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return 1; }, nullptr);
    };
    loader_waits = mpiprof_run_guarded(visit_loader, nullptr, loader_patience_ns) ? 0 : loader_waits + 1;
    if (loader_waits == most_loader_waits) give_up_walking();
    return loader_waits == 0;
}

struct Walk {
    ucontext_t* context;
    std::size_t depth = 0;
    std::uintptr_t own_frame = 0;
};

/// Leaves the first entry of `walked` free for the interrupted instruction, and the last for the mark.
void call_walker(void* data) {
    Walk& walk = *static_cast<Walk*>(data);
    walk.own_frame = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
    walk.depth = static_cast<std::size_t>(get_stack_trace(&walked[1], walked.size() - 2, 0, walk.context));
}

/// The return addresses above the interrupted instruction, within `walked`.
std::span<std::uintptr_t> walk_callers(ucontext_t& context) {
    Walk walk{&context};
    if (get_stack_trace != nullptr && restore_walker_pipe() && loader_is_free()) {
        walking = true;
        // A walk that was abandoned has left its locks and flags behind.
        if (!mpiprof_run_guarded(call_walker, &walk, walker_patience_ns)) give_up_walking();
        walking = false;
    }
    const auto frames = std::span{walked}.subspan(1, walk.depth);
    const auto inner = frames.first(std::min(frames.size(), most_handler_frames));
    const auto interrupted = std::ranges::find(inner, machine::instruction_pointer(context.uc_mcontext));
    if (interrupted != inner.end()) return {interrupted + 1, frames.end()};
    const bool stayed_in_handler = std::ranges::find(inner, walk.own_frame) != inner.end();
    return stayed_in_handler ? frames.first(0) : frames;
}

}  // namespace

void* load_walker(ControlBlock& control) {
    walking = true;
    void* const library = open_with_libunwind();
    walking = false;
    if (library != nullptr) get_stack_trace = reinterpret_cast<GetStackTrace>(dlsym(library, walker_name));
    const char* const error = dlerror();
    if (get_stack_trace == nullptr) {
        std::snprintf(control.load_error.data(), control.load_error.size(), "%s", error);
        return nullptr;
    }
    failure_flag = &control.walker_failed;
    if (!first_walk_finds_caller()) control.walks_by_frame_pointers = true;
    return library;
}

std::span<const std::uintptr_t> walk_interrupted_stack(ucontext_t& context) {
    const std::span<std::uintptr_t> callers = walk_callers(context);
    std::uintptr_t* const stack = callers.data() - 1;
    stack[0] = machine::instruction_pointer(context.uc_mcontext);
    std::size_t depth = std::min(callers.size() + 1, deepest_sampled_stack);
    if (take_lookup_failure() || callers.empty() || depth <= callers.size()) stack[depth++] = cut_stack_mark;
    return {stack, depth};
}

bool is_walking() {
    return walking;
}

}  // namespace mpiprof
