#include "wrappers/inject/runtime/runtime.hpp"

#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

#include "wrappers/inject/runtime/freestanding/record_writer.hpp"
#include "wrappers/inject/runtime/loaded_objects.hpp"
#include "wrappers/inject/runtime/signals.hpp"
#include "wrappers/inject/runtime/threads.hpp"

namespace mpiprof {
namespace {

constinit Interposed<void(int)> next_posix_exit{"_exit"};
constinit Interposed<void(int)> next_c_exit{"_Exit"};

constinit ProcessStart own_start;
constinit RankLink own_rank;
constinit bool valgrind = false;
constinit pid_t first_process = 0;
constinit std::atomic<pid_t> memory_owner{};

constinit std::array<Hooks, 16> all_hooks{};
constinit std::atomic<std::size_t> hook_count{};

void call_exit_hooks(int status, void* /*unused*/ = nullptr) {
    for (const Hooks& hooks : std::span{all_hooks}.first(hook_count)) {
        if (hooks.exits != nullptr) hooks.exits(status);
    }
}

[[noreturn]] void exit_through(Interposed<void(int)>& exit, int status) {
    call_exit_hooks(status);
    exit(status);
    __builtin_unreachable();
}

/// Otherwise a profile that lacks this process would pass for complete.
void note_unmeasured(const char* block) {
    auto* const writer = map_pages<RecordWriter>();
    if (writer == nullptr) return;
    writer->begin(own_rank.folder.view(), "unmeasured");
    // Without a free descriptor, the process can still leave an empty file.
    if (!RawFile{writer->path(), O_WRONLY | O_CREAT}.is_open())
        system_call(SYS_mknodat, AT_FDCWD, writer->path(), S_IFREG | S_IRUSR | S_IWUSR, 0);
    writer->key("block").text(block).save();
    system_call(SYS_munmap, writer, sizeof *writer);
}

void enter_child() {
    const KeptErrno kept;
    memory_owner = getpid();
    call_hooks(&Hooks::forked);
}

}  // namespace

void add_hooks(const Hooks& hooks) {
    if (hook_count == all_hooks.size()) __builtin_trap();
    all_hooks[hook_count] = hooks;
    ++hook_count;
}

void call_hooks(void (*Hooks::*hook)()) {
    for (const Hooks& hooks : std::span{all_hooks}.first(hook_count)) {
        if (hooks.*hook != nullptr) (hooks.*hook)();
    }
}

bool start_runtime(char** arguments, char** environment) {
    find_all(next_posix_exit, next_c_exit);
    find_signal_functions();
    find_thread_functions();
    own_start = {.arguments = arguments,
                 .environment = environment,
                 .executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN)),
                 .through_loader = getauxval(AT_BASE) == 0};
    if (!own_rank.open(own_start)) return false;

    valgrind = own_start.variable("LD_PRELOAD").find("/vgpreload_core-") != std::string_view::npos;
    memory_owner = first_process = getpid();
    provide_signal_stacks();
    follow_loaded_objects();
    pthread_atfork(nullptr, nullptr, enter_child);
    on_exit(call_exit_hooks, nullptr);
    return true;
}

const ProcessStart& process_start() {
    return own_start;
}

const RankLink& rank_link() {
    return own_rank;
}

bool under_valgrind() {
    return valgrind;
}

bool is_first_process() {
    return first_process == getpid();
}

bool borrows_memory() {
    return memory_owner != getpid();
}

void* map_shared_pages(const char* name, std::size_t size) {
    const long file =
        RankCall{own_rank, RankRequest::share_block}.add(WordTag::block, name).answer_in_time().file;
    // After an update during the job, the two sides may be of different versions.
    const bool fits = file >= 0 && system_call(SYS_lseek, file, 0, SEEK_END) == static_cast<long>(size);
    const long pages =
        fits ? system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : -1;
    if (file >= 0) system_call(SYS_close, file);
    if (pages < 0) note_unmeasured(name);
    return pages < 0 ? nullptr : reinterpret_cast<void*>(pages);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
MPIPROF_INTERPOSER void _exit(int status) {
    exit_through(next_posix_exit, status);
}

MPIPROF_INTERPOSER void _Exit(int status) noexcept {
    exit_through(next_c_exit, status);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace mpiprof
