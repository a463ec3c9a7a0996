// Where libmpiprof-runtime.so starts, and hears of each library that is loaded.
//
// The start-up code of every library calls __gmon_start__, if anything defines it, before the library's
// constructors. That reports each dlopen at once, and dlopen itself, whose search depends on who calls it,
// is left alone.
#include <sys/auxv.h>
#include <unistd.h>

#include "wrappers/inject/runtime/runtime.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's name for where the kernel put argc and argv
extern "C" void* __libc_stack_end;

namespace mpiprof {
namespace {

constinit bool has_started = false;

/// Also a destructor, since a program that was built with -pg has its own __gmon_start__.
[[gnu::destructor]] void meet_new_objects() {
    const KeptErrno kept;
    call_hooks(&Hooks::objects_loaded);
}

[[gnu::constructor]] void start_once(int /*count*/, char** arguments, char** environment) {
    const KeptErrno kept;
    if (std::exchange(has_started, true) || !start_runtime(arguments, environment)) return;
    start_crash_recorder();
    start_load_recorder();  // before the detours, so that it sees objects as their files have them
    start_regions();
    start_mpi_detours();
    start_patches();
    meet_new_objects();
    start_sampler();  // last: the time until here counts as loading
}

}  // namespace
}  // namespace mpiprof

// NOLINTNEXTLINE(bugprone-reserved-identifier)
MPIPROF_INTERPOSER void __gmon_start__() {
    using namespace mpiprof;
    if (has_started) return meet_new_objects();
    // Only one library can start first, and before glibc 2.34 libpthread takes that place.
    if (environ == nullptr) return;
    const bool through_loader = getauxval(AT_BASE) == 0;
    start_once(0, through_loader ? &program_invocation_name : static_cast<char**>(__libc_stack_end) + 1,
               environ);
}
