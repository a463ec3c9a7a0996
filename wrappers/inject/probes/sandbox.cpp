#include "wrappers/inject/probes/sandbox.hpp"

#if defined(__x86_64__)

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <cstring>
#include <utility>

#include "wrappers/inject/probes/patches.hpp"
#include "wrappers/inject/runtime/freestanding/plain_text.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/runtime.hpp"

asm(".pushsection .text; mpiprof_sandbox_sigreturn: mov $15, %eax; syscall; .popsection");
extern "C" [[gnu::visibility("hidden")]] void mpiprof_sandbox_sigreturn();

namespace mpiprof {
namespace {

constexpr std::size_t sandbox_page = 4096;
constexpr long longest_run_us = 500'000;
constexpr int private_page_flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
constexpr int unconfined_status = 1;

constinit SandboxWork sandbox_work{};
alignas(64) constinit std::array<char, 1 << 16> sandbox_stack{};
alignas(64) constinit std::array<char, 1 << 16> sandbox_signal_stack{};

/// Calls `take` with the start of each line of a file.
template <class Take>
bool for_each_line(const char* path, const Take& take) {
    const RawFile file{path, O_RDONLY};
    FixedText<64> line;
    file.read_pieces([&](std::string_view piece) {
        for (const char letter : piece) {
            if (letter == '\n') take(line.view());
            letter == '\n' ? line.clear() : line.add({&letter, 1});
        }
    });
    return file.is_open();
}

/// If another thread wrote to such a page while the child lives, an old kernel would give the program a copy,
/// and the network card would keep the original. With this variable, the driver keeps them from the child.
bool fork_would_harm() {
    if (!patch_block->fork_may_move_pinned_pages || !process_start().variable("RDMAV_FORK_SAFE").empty())
        return false;
    bool has_pinned = false;
    for_each_line("/proc/self/status", [&](std::string_view line) {
        has_pinned = has_pinned || (line.starts_with("VmPin:") && !line.ends_with(" 0 kB"));
    });
    return has_pinned;
}

bool protect_shared_mappings() {
    bool are_protected = true;
    const auto protect = [&](std::string_view line) {
        const Word begin = value_of_digits(take_until(line, "-"), 16);
        const Word end = value_of_digits(take_until(line, " "), 16);
        if (line.size() < 4 || line[3] != 's' || line[1] != 'w' ||
            begin == reinterpret_cast<Word>(sandbox_work.results))
            return;
        const int protection = PROT_READ | (line[2] == 'x' ? PROT_EXEC : 0);
        are_protected &= system_call(SYS_mprotect, begin, end - begin, protection) == 0;
    };
    return for_each_line("/proc/self/maps", protect) && are_protected;
}

/// A page that cannot even be read leads here a second time.
bool make_private(void* address) {
    static constinit bool is_copying = false;
    static constinit std::array<char, sandbox_page> copy{};
    if (std::exchange(is_copying, !is_copying)) return false;
    auto* const page = reinterpret_cast<char*>(reinterpret_cast<Word>(address) / sandbox_page * sandbox_page);
    std::memcpy(copy.data(), page, sandbox_page);
    is_copying = false;
    if (system_call(SYS_mmap, page, sandbox_page, PROT_READ | PROT_WRITE, private_page_flags, -1, 0) < 0)
        return false;
    std::memcpy(page, copy.data(), sandbox_page);
    return true;
}

void on_sandbox_signal(int number, siginfo_t* info, void* interrupted) {
    constexpr greg_t by_writing = 2;
    const bool writes = (static_cast<ucontext_t*>(interrupted)->uc_mcontext.gregs[REG_ERR] & by_writing) != 0;
    if (number == SIGSEGV && info->si_code == SEGV_ACCERR && writes && make_private(info->si_addr)) return;
    sandbox_work.on_failure(number == SIGSYS ? ReplayFailure::system_call : ReplayFailure::fault);
}

void catch_signals() {
    struct KernelAction {
        void (*handler)(int, siginfo_t*, void*);
        unsigned long flags;
        void (*restorer)();
        SignalMask mask;
    };
    constexpr unsigned long has_restorer = 0x04000000;
    const KernelAction caught{on_sandbox_signal, SA_SIGINFO | SA_ONSTACK | SA_NODEFER | has_restorer,
                              mpiprof_sandbox_sigreturn, 0};
    const KernelAction deadly{};
    const stack_t stack{.ss_sp = sandbox_signal_stack.data(), .ss_size = sandbox_signal_stack.size()};
    system_call(SYS_sigaltstack, &stack, 0);
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
        system_call(SYS_rt_sigaction, number, number == SIGPROF ? &deadly : &caught, 0, sizeof(SignalMask));
        change_mask(SIG_UNBLOCK, mask_of(number));
    }
}

bool forbid_system_calls() {
    const auto load = [](std::size_t offset) {
        return sock_filter{BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)};
    };
    const auto skip = [](std::uint32_t value, std::uint8_t if_equal, std::uint8_t if_not) {
        return sock_filter{BPF_JMP | BPF_JEQ | BPF_K, if_equal, if_not, value};
    };
    std::array filter{load(offsetof(seccomp_data, arch)),
                      skip(AUDIT_ARCH_X86_64, 0, 7),
                      load(offsetof(seccomp_data, nr)),
                      skip(SYS_exit_group, 4, 0),
                      skip(SYS_rt_sigreturn, 3, 0),
                      skip(SYS_mmap, 0, 3),
                      load(offsetof(seccomp_data, args) + 3 * sizeof(Word)),
                      skip(private_page_flags, 0, 1),
                      sock_filter{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
                      sock_filter{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_TRAP}};
    const sock_fprog program{filter.size(), filter.data()};
    // Otherwise some kernels would make the processor slower for this process. The oldest lack the flag.
    constexpr unsigned keeps_speculation = 4;
    return system_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           (system_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, keeps_speculation, &program) == 0 ||
            system_call(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

/// It takes its parent's core, which the parent leaves free, and is the first to go where memory runs out.
int enter_sandbox(void* core) {
    system_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    std::array<Word, 64> cores{};
    const unsigned number = *static_cast<unsigned*>(core);
    cores[number / 64 % cores.size()] = Word{1} << number % 64;
    system_call(SYS_sched_setaffinity, 0, sizeof cores, cores.data());
    write_all(RawFile{"/proc/self/oom_score_adj", O_WRONLY}.descriptor(), "1000");

    const itimerval limit{{}, {0, longest_run_us}};
    if (!protect_shared_mappings() || system_call(SYS_setitimer, ITIMER_PROF, &limit, 0) != 0)
        exit_process(unconfined_status);
    system_call(SYS_prctl, PR_SET_DUMPABLE, 0);
    catch_signals();
    if (!forbid_system_calls()) exit_process(unconfined_status);
    sandbox_work.run();
    exit_process(0);
}

}  // namespace

std::optional<ReplayFailure> run_in_sandbox(const SandboxWork& work) {
    if (fork_would_harm()) return ReplayFailure::pinned_memory;
    const KeptErrno kept;
    const SignalsBlocked blocked;
    sandbox_work = work;
    unsigned core = 0;
    system_call(SYS_getcpu, &core, 0, 0);
    const int child = clone(enter_sandbox, sandbox_stack.data() + sandbox_stack.size(), 0, &core);
    if (child < 0) return ReplayFailure::no_child;
    int status = 0;
    uninterrupted_call(SYS_wait4, child, &status, __WALL, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == unconfined_status) return ReplayFailure::no_sandbox;
    return std::nullopt;
}

}  // namespace mpiprof

#endif
