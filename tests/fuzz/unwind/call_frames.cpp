// The input is a frame section, machine code, and also the stack that its rules are applied to.
#include "resolver/elf/call_frames.hpp"

#include "tests/fuzz/fuzz_target.hpp"
#include "wrappers/unwind/dry_run.hpp"
#include "wrappers/unwind/frame_step.hpp"

void mpiprof::fuzz(Bytes input) {
    const CopiedMemory memory{0x7000, input};
    Registers start;
    for (std::size_t number = 0; number < 32; ++number) start.set(number, memory.start() + 8 * number);
    for (const bool is_eh_frame : {true, false}) {
        const CallFrames frames{{{input, ElfAddress{is_eh_frame ? 0x100000U : 0U}, {is_eh_frame}}}};
        for (const AddressRange& range : frames.ranges()) {
            const auto rules = frames.rules_at(ElfAddress{value(range.begin) + range.size() / 2});
            if (!rules) continue;
            Registers registers = start;
            take_step(*rules, x86_64_register::stack_pointer, registers, memory);
            if (const auto step = PlainStep::of(*rules, x86_64_register::stack_pointer))
                step->take(registers, memory);
            aarch64_conventions.omits_frame_pointer(*rules);
        }
    }
    for (const Conventions* conventions : {&x86_64_conventions, &aarch64_conventions}) {
        const CodePosition position{input, input.size() / 2};
        conventions->ends_with_call(position.before());
        conventions->signal_return_rules(position.after());
        conventions->stub_rules(position);
        conventions->frame_pointer_rules(position);
        conventions->is_coroutine_end(position.after());
        Registers registers = start;
        dry_run_to_return(*conventions, memory.start(), false, registers, memory);
    }
}
