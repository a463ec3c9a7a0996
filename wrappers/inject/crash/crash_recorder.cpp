// Writes crash.<pid>.txt. The process does that itself, so the record needs nothing else to be alive.
#include <unistd.h>

#include <array>
#include <atomic>

#include "wrappers/inject/crash/crash.hpp"
#include "wrappers/inject/runtime/freestanding/record_writer.hpp"
#include "wrappers/inject/runtime/guard.hpp"
#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/stack_walk.hpp"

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

// A signal stack may be small, so the one thread that writes keeps its things here.
constinit OncePerProcess recording;
constinit RecordWriter record;
constinit std::array<Word, 192> stack_room{};
constinit WalkedStack stack;
constinit FixedText<PATH_MAX + 128> maps_line;
constinit bool stopped_in_code = false;

/// False where this pid has a record. The first one holds: an emulator dies of its guest's signal afterwards.
bool begin_record() {
    record.begin(rank_link().folder.view(), "crash");
    return system_call(SYS_faccessat, AT_FDCWD, record.path(), F_OK) != 0;
}

void write_process(std::int64_t time_ns) {
    record.key("time").number(time_ns).key("process").number(getpid()).number(this_thread());
    record.key("architecture").text(machine::name);
    if (under_valgrind()) record.key("valgrind");
}

/// "55d0c8a01000-55d0c8a02000 r-xp 00001000 fe:01 1234    /home/me/a.out"
void write_mapping_if_used(std::string_view line) {
    const std::uint64_t begin = value_of_digits(take_until(line, "-"), 16);
    const std::uint64_t end = value_of_digits(take_until(line, " "), 16);
    if (take_until(line, " ").find('x') == std::string_view::npos) return;
    const std::uint64_t offset = value_of_digits(take_until(line, " "), 16);
    take_until(line, " ");  // the device
    take_until(line, " ");  // the inode
    while (line.starts_with(' ')) line.remove_prefix(1);
    for (std::size_t i = 0; i < stack.frames.size(); ++i) {
        if (stack.frames[i] < begin || stack.frames[i] >= end) continue;
        if (i == 0) stopped_in_code = line != "[stack]";
        record.key("map").hex(begin).hex(end).hex(offset).text(line);
        return;
    }
}

/// From the kernel, since the loader's list has a lock.
void write_mappings() {
    maps_line.clear();
    RawFile{"/proc/self/maps", O_RDONLY}.read_pieces([](std::string_view piece) {
        for (const char& c : piece) {
            if (c != '\n') {
                maps_line.add({&c, 1});
            } else {
                write_mapping_if_used(maps_line.view());
                maps_line.clear();
            }
        }
    });
}

WalkedStack walk_from(const Delivery& delivery) {
    const bool is_wild =
        delivery.signal == SIGSEGV && delivery.is_fault() && delivery.address == delivery.instruction_pointer;
    return walk_crashed(*delivery.context, is_wild, stack_room);
}

void write_stack(const Delivery* delivery) {
    stopped_in_code = false;
    stack = delivery != nullptr ? walk_from(*delivery) : walk_from_here(stack_room);
    for (std::size_t i = 0; i < stack.frames.size(); ++i) {
        if (i == stack.omitted_at && stack.omitted != 0)
            record.key("omitted").number(static_cast<std::int64_t>(stack.omitted));
        record.key(i == 0 ? "at" : "return").hex(stack.frames[i]);
    }
    if (stack.whole) record.key("outermost");
    write_mappings();
}

/// Only from code: after a wild jump the bytes could be the program's data.
void write_instruction(std::uintptr_t address) {
    if (!stopped_in_code) return;
    record.key("instruction");
    for (std::size_t i = 0; i < machine::longest_instruction; ++i) {
        const std::optional<std::uint8_t> byte = peek(address + i);
        if (!byte) break;
        record.hex(*byte);
    }
}

void write_cpu_features() {
    record.key("cpu");
    for (const std::uint64_t word : machine::cpu_features()) record.hex(word);
}

bool is_stack_overflow(const Delivery& delivery) {
    if (delivery.signal != SIGSEGV || !delivery.is_fault()) return false;
    if (delivery.address < delivery.stack_pointer)
        return delivery.stack_pointer - delivery.address <= probing_distance;
    return !peek(delivery.stack_pointer);
}

}  // namespace

void record_signal(const Delivery& delivery) {
    recording.run([&] {
        if (!begin_record()) return;
        record.key("signal").number(delivery.signal).number(delivery.code);
        if (delivery.is_fault()) {
            record.key("fault").hex(delivery.address);
        } else {
            record.key("sender").number(delivery.sender);
        }
        if (is_stack_overflow(delivery)) record.key("stack-overflow");
        write_process(delivery.time_ns);
        write_stack(&delivery);
        if (delivery.is_fault()) write_instruction(delivery.instruction_pointer);
        if (delivery.signal == SIGILL) write_cpu_features();
        record.save();
    });
}

void record_exit(std::string_view how, int status) {
    recording.run([&] {
        if (!begin_record()) return;
        record.key(how).number(status);
        write_process(clock_ns(CLOCK_REALTIME));
        write_stack(nullptr);
        record.save();
    });
}

}  // namespace mpiprof
