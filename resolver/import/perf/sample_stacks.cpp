#include "resolver/import/perf/sample_stacks.hpp"

#include <algorithm>

namespace mpiprof::perf {
namespace {

class ProcessCode final : public CodeMap {
public:
    ProcessCode(const AddressSpace& space, Interner& tables) : space_{space}, tables_{tables} {}

    std::optional<Place> locate(RuntimeAddress address) const override {
        const Mapping* const mapping = space_.find(address);
        if (mapping == nullptr) return std::nullopt;
        return Place{&tables_[mapping->module->id(tables_)], mapping->offset_of(address)};
    }

private:
    const AddressSpace& space_;
    Interner& tables_;
};

/// The sample's own address is the precise one; a chain starts where the interrupt came.
void set_innermost(std::vector<RuntimeAddress>& frames, RuntimeAddress instruction) {
    if (frames.empty()) frames.emplace_back();
    frames.front() = instruction;
}

}  // namespace

bool SampleStacks::read_callchain(const Sample& sample, const Attribute& layout) {
    constexpr std::size_t default_max_stack = 127;
    std::vector<RuntimeAddress>* frames = sample.mode == CpuMode::kernel ? &kernel_frames_ : &user_frames_;
    for (Cursor chain{sample.callchain}; !chain.at_end();) {
        const auto entry = chain.read<std::uint64_t>();
        if (entry >= context::lowest) {
            frames = entry == context::kernel ? &kernel_frames_
                     : entry == context::user ? &user_frames_
                                              : nullptr;
        } else if (frames != nullptr) {
            frames->push_back(frames->empty() ? RuntimeAddress{entry} : call_site(ReturnAddress{entry}));
        }
    }
    if (sample.user_chain != UserChain::in_sample) {
        constexpr std::size_t max_deferred_stack = 510;  // the kernel has one page for it
        return sample.user_chain == UserChain::deferred && user_frames_.size() < max_deferred_stack;
    }
    return kernel_frames_.size() + user_frames_.size() <
           (layout.max_stack != 0 ? layout.max_stack : default_max_stack);
}

/// Of the chain's part in the program, which follows frame pointers, only the first address holds.
void SampleStacks::read_branch_calls(const Sample& sample) {
    user_frames_.resize(std::min<std::size_t>(user_frames_.size(), 1));
    for (Cursor calls{sample.branch_calls}; !calls.at_end();) {
        const auto call = calls.read<Branch>();
        if (user_frames_.empty()) user_frames_.push_back(call.to);
        user_frames_.push_back(call.from);
    }
}

bool SampleStacks::unwind(const Sample& sample, const Attribute& layout, Architecture architecture,
                          const AddressSpace& process) {
    const std::optional<StackSnapshot> snapshot = snapshot_of(sample, layout, architecture);
    if (!snapshot || unwinder_ == nullptr) return false;
    if (!session_) session_ = unwinder_->start();
    user_frames_.clear();
    return session_->unwind(*snapshot, ProcessCode{process, tables_}, user_frames_);
}

StackId SampleStacks::stack_of(const Sample& sample, const Attribute& layout, Architecture architecture,
                               AddressSpace& process) {
    if (sample.mode > CpuMode::user) return elsewhere_.push({}, sample.instruction, tables_);
    kernel_frames_.clear();
    user_frames_.clear();
    bool whole = read_callchain(sample, layout);
    if (!sample.user_registers.empty()) {
        whole = unwind(sample, layout, architecture, process);
    } else if (layout.has_branch_calls()) {
        read_branch_calls(sample);
        whole = true;  // the processor does not tell whether it has dropped the oldest calls
    } else if (const std::size_t real = process.count_mapped(user_frames_); real < user_frames_.size()) {
        // Code without frame pointers sends the kernel's walk into data.
        user_frames_.resize(real);
        whole = true;
    }
    if (sample.mode == CpuMode::kernel) {
        set_innermost(kernel_frames_, sample.instruction);
    } else {
        kernel_frames_.clear();
        set_innermost(user_frames_, sample.instruction);
    }

    StackId stack = whole ? StackId{} : tables_.cut_stack();
    for (auto frame = user_frames_.rbegin(); frame != user_frames_.rend(); ++frame) {
        stack = process.push(stack, *frame, tables_);
    }
    for (auto frame = kernel_frames_.rbegin(); frame != kernel_frames_.rend(); ++frame) {
        stack = machine_.kernel().push(stack, *frame, tables_);
    }
    return stack;
}

}  // namespace mpiprof::perf
