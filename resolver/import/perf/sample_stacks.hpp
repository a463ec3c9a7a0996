// Joins a sample's instruction, the kernel's call chain and the unwound copy of its stack into one stack.
#pragma once

#include "resolver/import/perf/machine.hpp"
#include "resolver/import/perf/sample.hpp"

namespace mpiprof::perf {

class SampleStacks {
public:
    SampleStacks(Machine& machine, Interner& tables, const Unwinder* unwinder)
        : machine_{machine}, tables_{tables}, unwinder_{unwinder} {}

    StackId stack_of(const Sample& sample, const Attribute& layout, Architecture architecture,
                     AddressSpace& process);

private:
    /// Each returns whether it reached the outermost frame.
    bool read_callchain(const Sample& sample, const Attribute& layout);
    bool unwind(const Sample& sample, const Attribute& layout, Architecture architecture,
                const AddressSpace& process);

    void read_branch_calls(const Sample& sample);

    Machine& machine_;
    Interner& tables_;
    const Unwinder* unwinder_;
    std::unique_ptr<Unwinder::Session> session_;
    AddressSpace elsewhere_;  ///< of a hypervisor or a guest

    // Of the present sample, innermost first.
    std::vector<RuntimeAddress> kernel_frames_;
    std::vector<RuntimeAddress> user_frames_;
};

}  // namespace mpiprof::perf
