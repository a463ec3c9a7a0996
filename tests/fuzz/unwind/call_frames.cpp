// The input is a frame section, and also the stack that its rules are applied to.
#include "resolver/unwind/frame_step.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    const StackMemory memory{0x7000, input};
    for (const bool is_eh_frame : {true, false}) {
        const CallFrames frames{{{input, ElfAddress{0x100000}, is_eh_frame}}};
        for (const AddressRange& range : frames.ranges()) {
            const auto rules = frames.rules_at(ElfAddress{value(range.begin) + range.size() / 2});
            if (!rules) continue;
            Registers registers;
            for (std::size_t number = 0; number < 32; ++number)
                registers.set(number, memory.start + 8 * number);
            FrameStep{*rules, x86_64_conventions}.take(registers, memory);
            aarch64_conventions.omits_frame_pointer(*rules);
        }
    }
    for (const Conventions* conventions : {&x86_64_conventions, &aarch64_conventions}) {
        const CodePosition position{input, input.size() / 2};
        conventions->ends_with_call(position.before());
        conventions->signal_return_rules(position.after());
        conventions->stub_rules(position);
        conventions->frame_pointer_rules(position);
    }
}
