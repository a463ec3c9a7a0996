// The unwinder. It finds the callers of a thread from call-frame information, and needs no frame pointers.
//
// The rules (frame_entries.hpp), the step by them (frame_step.hpp) and the calling conventions
// (conventions.hpp) also serve the resolver, for the stacks that perf has copied. The walk in this file is
// for a running process: the runtime uses it in signal handlers, and outside/ for another process's blocked
// threads. So nothing here but outside/ allocates, throws, locks or calls the system.
//
//     FrameWalk walk{process, registers, instruction};
//     while (walk.leave_frame()) use(walk.frame());
//     if (!walk.is_outermost()) say_that_the_stack_is_cut();
//
// Every return address must follow a call. Where none is found the stack is cut, and never guessed.
#pragma once

#include <cstdint>
#include <optional>

#include "wrappers/unwind/frame_step.hpp"
#include "wrappers/unwind/loaded_code.hpp"
#include "wrappers/unwind/walked_stack.hpp"

namespace mpiprof {

/// AArch64 may keep a signature in the upper bits of a stored return address.
Word without_signature(Word address);

enum class Arrival { interrupted, returning };

/// What is known of a place where a thread was interrupted, or to which it will return.
struct FrameStop {
    enum class Kind : std::uint8_t {
        impossible,  ///< a return address that no call can have left
        plain,
        intricate,  ///< its rules are read again for each step
        undescribed,
        signal_return,
        return_stub,  ///< that of a probe, which no stack shows
        outermost,
    };

    Kind kind = Kind::impossible;
    bool is_planted = false;          ///< a return address that the kernel or makecontext has made up
    std::uint32_t into_function = 0;  ///< of a described one, in bytes
    PlainStep step;                   ///< of a plain one
};

/// The memory and the code of a running process.
class WalkedProcess : public ThreadMemory {
public:
    using ThreadMemory::ThreadMemory;

    /// Null for generated code, and for what is no code. Valid until the next call.
    virtual const LoadedCode* code_at(Word /*address*/) { return nullptr; }

    /// A derived class remembers the answers.
    virtual FrameStop stop_at(Word address, Arrival arrival);

    virtual std::optional<FrameDescription> description_at(Word address);

protected:
    ~WalkedProcess() = default;

    virtual bool is_loader(const LoadedCode& /*code*/) const { return false; }

private:
    FrameStop examine_function(Word address, Arrival arrival);
};

class FrameWalk {
public:
    FrameWalk(WalkedProcess& process, const Registers& registers, Word instruction);

    /// Moves to the caller. False, and the walk stays in its frame, where there is none or it cannot be
    /// found.
    bool leave_frame();

    bool is_outermost() const { return stop_.kind == FrameStop::Kind::outermost; }

    /// An address inside the frame's instruction, which for a caller is the call.
    Word instruction() const {
        return arrival_ == Arrival::returning && !stop_.is_planted ? address_ - 1 : address_;
    }

    /// 0 without call-frame information.
    Word function() const;

    bool was_interrupted() const { return arrival_ == Arrival::interrupted; }
    const Registers& registers() const { return registers_; }

    /// For a frame that leave_frame() could not leave: goes on from a return address that was found in
    /// another way, with the caller's registers.
    bool resume(Word return_address, const Registers& registers);

private:
    bool leave_any_frame();
    bool leave_return_stub();
    bool leave_by_rules();
    bool leave_by_dry_run();
    std::optional<Word> take_intricate_step(bool& is_signal_frame);
    bool arrive(std::optional<Word> stored, std::optional<Word> stack_before);

    WalkedProcess& process_;
    Registers registers_;
    Word address_;
    Arrival arrival_ = Arrival::interrupted;
    FrameStop stop_;
};

}  // namespace mpiprof
