#include "wrappers/inject/crash/last_words.hpp"

#include <atomic>
#include <climits>
#include <cstring>

#include "wrappers/inject/crash/code_mappings.hpp"
#include "wrappers/inject/crash/fault_guard.hpp"
#include "wrappers/inject/crash/kernel_signals.hpp"
#include "wrappers/inject/crash/machine.hpp"
#include "wrappers/inject/crash/profiler_hooks.hpp"
#include "wrappers/inject/crash/record_writer.hpp"
#include "wrappers/inject/crash/stack_walk.hpp"

namespace mpiprof {
namespace {

/// Compilers probe the stack this far ahead of its pointer.
constexpr std::uintptr_t probing_distance = 64 << 10;
constexpr int longest_wait_ms = 3000;

/// Lets the first thread of a process do something while the others wait: they would end the process.
class OncePerProcess {
public:
    template <class Work>
    void run(Work work) {
        const SignalsBlocked blocked;
        const pid_t self = getpid();
        if (started_.exchange(self) != self) {
            work();
            finished_ = self;
        }
        for (int waited = 0; finished_ != self && waited < longest_wait_ms; ++waited)
            sleep_ns(millisecond_ns);
    }

private:
    std::atomic<pid_t> started_{};
    std::atomic<pid_t> finished_{};
};

constinit CrashText<PATH_MAX> rank_folder;
constinit pid_t first_process = 0;
constinit bool valgrind = false;

// A signal stack may be small, so the one thread that writes keeps its things here.
constinit OncePerProcess recording;
constinit RecordWriter record;
constinit WalkedStack stack;
constinit CrashText<PATH_MAX> record_path;
constinit bool stopped_in_code = false;

void write_process(std::int64_t time_ns) {
    record.line("time", time_ns);
    record.line("process", getpid(), this_thread());
    record.line("architecture", machine::name);
    if (valgrind) record.line("valgrind");
}

void write_mapping_if_used(const CodeMapping& mapping) {
    for (std::size_t i = 0; i < stack.size(); ++i) {
        if (!mapping.contains(stack[i].address)) continue;
        if (i == 0) stopped_in_code = mapping.path != "[stack]";
        return record.line("map", Hex{mapping.begin}, Hex{mapping.end}, Hex{mapping.offset}, mapping.path);
    }
}

void write_stack(const Delivery* delivery) {
    stack = {};
    stopped_in_code = false;
    walk_stack(delivery, stack);
    for (std::size_t i = 0; i < stack.size(); ++i) {
        if (i == WalkedStack::inner_frames && stack.omitted() != 0)
            record.line("omitted", static_cast<std::int64_t>(stack.omitted()));
        record.line(stack[i].is_return_address ? "return" : "at", Hex{stack[i].address});
    }
    if (stack.complete) record.line("outermost");
    for_each_code_mapping(write_mapping_if_used);
}

/// Only from code: after a wild jump the bytes could be the program's data.
void write_instruction(std::uintptr_t address) {
    if (!stopped_in_code) return;
    record.start_line("instruction");
    for (std::size_t i = 0; i < machine::longest_instruction; ++i) {
        const std::optional<std::uint8_t> byte = peek(address + i);
        if (!byte) break;
        record.field(Hex{*byte});
    }
    record.end_line();
}

void write_cpu_features() {
    record.start_line("cpu");
    for (const std::uint64_t word : machine::cpu_features()) record.field(Hex{word});
    record.end_line();
}

bool is_stack_overflow(const Delivery& delivery) {
    if (delivery.signal != SIGSEGV || !delivery.is_fault()) return false;
    if (delivery.address < delivery.stack_pointer)
        return delivery.stack_pointer - delivery.address <= probing_distance;
    return !peek(delivery.stack_pointer);
}

bool has_prefix(const char* text, std::string_view prefix) {
    return std::strncmp(text, prefix.data(), prefix.size()) == 0;
}

void save_record() {
    record_path.clear();
    record_path.add(rank_folder.view());
    record_path.add("/crash.");
    record_path.add(getpid());
    record_path.add(".txt");
    record.save(record_path.c_str());
    record.clear();
}

}  // namespace

bool prepare_last_words(char** environment) {
    constexpr std::string_view folder_variable = "MPIPROF_RANK_DIR=";
    for (; *environment != nullptr; ++environment) {
        const char* const entry = *environment;
        if (has_prefix(entry, "LD_PRELOAD=")) valgrind = std::strstr(entry, "/vgpreload_core-") != nullptr;
        if (!has_prefix(entry, folder_variable) || first_process != 0) continue;
        rank_folder.add(entry + folder_variable.size());
        first_process = getpid();
    }
    return first_process != 0;
}

bool under_valgrind() {
    return valgrind;
}

bool is_first_process() {
    return first_process == getpid();
}

void record_signal(const Delivery& delivery) {
    recording.run([&] {
        record.line("signal", delivery.signal, delivery.code);
        if (delivery.is_fault()) {
            record.line("fault", Hex{delivery.address});
        } else {
            record.line("sender", delivery.sender);
        }
        if (is_stack_overflow(delivery)) record.line("stack-overflow");
        write_process(delivery.time_ns);
        write_stack(&delivery);
        if (delivery.is_fault()) write_instruction(delivery.instruction_pointer);
        if (delivery.signal == SIGILL) write_cpu_features();
        save_record();
    });
}

void record_departure(std::string_view how, int status) {
    if (first_process == 0) return;
    recording.run([&] {
        record.line(how, status);
        write_process(epoch_ns());
        write_stack(nullptr);
        save_record();
    });
}

void announce_death() {
    static constinit OncePerProcess announcing;
    if (mpiprof_before_death != nullptr) announcing.run(mpiprof_before_death);
}

}  // namespace mpiprof
