#include "wrappers/unwind/outside/blocked_stacks.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>

#include "wrappers/system/descriptor.hpp"
#include "wrappers/unwind/outside/frame_search.hpp"
#include "wrappers/unwind/outside/remote_process.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_remembered_processes = 16;

/// The kernel writes it anew for each read. Empty after an error.
std::string read_state(const OwnedDescriptor& file) {
    std::array<char, 256> text{};
    const ssize_t size = pread(file.get(), text.data(), text.size(), 0);
    return {text.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

/// "running", "-1 SP PC", or "NUMBER ARGUMENTS... SP PC".
std::vector<Word> numbers_in(const std::string& state) {
    std::vector<Word> numbers;
    char* end = nullptr;
    for (const char* next = state.c_str();; next = end) {
        const Word number = std::strtoull(next, &end, 0);
        if (end == next) return numbers;
        numbers.push_back(number);
    }
}

Sight sight_after_error() {
    return errno == ENOENT || errno == ESRCH ? Sight::gone : Sight::forbidden;
}

void add_stack(RemoteProcess& process, Word instruction, BlockedThread& thread) {
    std::array<Word, BlockedStacks::most_frames> room{};
    const WalkedStack stack = walk_without_registers(process, instruction, room);
    thread.frames.assign(stack.frames.begin(), stack.frames.end());
    thread.omitted = stack.omitted;
    thread.omitted_at = stack.omitted_at;
    thread.whole = stack.whole;
}

}  // namespace

BlockedStacks::BlockedStacks() = default;
BlockedStacks::~BlockedStacks() = default;

BlockedThread BlockedStacks::look_at(pid_t process, pid_t thread) {
    const std::string folder = "/proc/" + std::to_string(process) + "/task/" + std::to_string(thread);
    const OwnedDescriptor file{open((folder + "/syscall").c_str(), O_RDONLY | O_CLOEXEC)};
    const std::string state = file.get() >= 0 ? read_state(file) : "";
    if (state.empty()) return {.sight = sight_after_error()};
    const std::vector<Word> numbers = numbers_in(state);
    if (numbers.size() < 3) return {.sight = Sight::running};
    const Word stack_pointer = numbers.end()[-2];
    if (stack_pointer == 0) return {.sight = Sight::gone};

    if (processes_.size() == most_remembered_processes && !processes_.contains(process)) processes_.clear();
    std::unique_ptr<RemoteProcess>& remote = processes_[process];
    if (!remote) remote = std::make_unique<RemoteProcess>();
    const bool is_readable = remote->begin_walk(folder, stack_pointer);
    // The inner frames are copied now, and the outer ones change much later.
    if (read_state(file) != state) return {.sight = Sight::running};

    BlockedThread result{.sight = Sight::blocked, .frames = {numbers.back()}};
    if (BlockingCall call{static_cast<long>(numbers[0])}; numbers.size() == call.arguments.size() + 3) {
        std::copy_n(numbers.begin() + 1, call.arguments.size(), call.arguments.begin());
        result.call = call;
    }
    if (is_readable) add_stack(*remote, numbers.back(), result);
    return result;
}

}  // namespace mpiprof
