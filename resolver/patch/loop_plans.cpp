// Lays out the code of a measured loop. The jump at its header leads to a gate, and from there to the runtime
// or to a plain copy of the loop, whose iterations never pass the gate. Each variant is a further copy, which
// counts its iterations and calls the runtime at each exit.
#include <algorithm>
#include <map>

#include "resolver/code/operations.hpp"
#include "resolver/patch/loop_variants.hpp"
#include "resolver/patch/patch_site.hpp"
#include "resolver/patch/planner.hpp"

namespace mpiprof {
namespace {

using CodeLabel = CodeWriter::Label;

constexpr std::uint8_t jump_opcode = 0xe9;
constexpr std::size_t loop_alignment = 64;

bool has_instruction_at(std::span<const ListedInstruction> code, ElfAddress address) {
    return std::ranges::any_of(code,
                               [&](const ListedInstruction& one) { return one.range.begin == address; });
}

class LoopLayout {
public:
    /// `body` is the part of `whole` that is copied.
    LoopLayout(const ElfFile& file, std::span<const ListedInstruction> whole,
               std::span<const ListedInstruction> body, ElfAddress header, const LoopFlow& flow)
        : file_{file}, whole_{whole}, body_{body}, header_{header}, variants_{file, body, flow} {
        constexpr Register stack_pointer = 4;
        for (Register number = 0; number < 16 && !variants_.calls(); ++number) {
            if (!flow.read[number] && !flow.written[number] && number != stack_pointer) counter_ = number;
        }
    }

    PlannedLoop plan(const PatchSite& site) && {
        PlannedLoop planned;
        LoopHead head{.stack_bytes = stack_bytes(),
                      .cached_iterations = variants_.cached_iterations(),
                      .calls = variants_.calls()};
        code_.add_relative({0xff, 0x25}, data(offsetof(LoopData, gate)));
        code_.pad_to(LoopHead::offset, 0);
        code_.add_plain(head);

        const CodeLabel plain = code_.new_label();
        head.asking = here();
        code_.place(asking_);
        add_hook_call(LoopEvent::entry);
        code_.add_relative({0x0f, 0x84}, plain);  // jz
        code_.add_relative({0xff, 0x25}, data(offsetof(LoopData, next)));

        head.plain = here();
        code_.place(plain);
        variants_.calls() ? add_moved_code(code_, site, Architecture::x86_64) : add_copy(std::nullopt);
        for (std::size_t number = 0; number < loop_variant_count; ++number) {
            const auto variant = static_cast<LoopVariant>(number);
            if (const std::optional<std::string> reason = variants_.why_missing(variant)) {
                planned.reasons[number] = *reason;
            } else if (variant == LoopVariant::in_cache &&
                       variants_.cache_method() == CacheMethod::repeating) {
                head.variants[number] = head.variants.front();
            } else {
                head.variants[number] = here();
                add_copy(variant);
            }
        }
        code_.overwrite(LoopHead::offset, head);
        planned.patch = finish_patch(std::move(code_), site, Architecture::x86_64);
        return planned;
    }

private:
    std::uint32_t here() const { return static_cast<std::uint32_t>(code_.size()); }
    CodeLabel data(std::size_t offset) { return in_loop_data(code_, offset); }

    std::uint32_t stack_bytes() const {
        std::int64_t bytes = 0;
        for (const ListedInstruction& instruction : body_) {
            const Dataflow flow = instruction.dataflow.value_or(Dataflow{});
            if (flow.stores && flow.address && instruction.text.find("[rsp") != std::string::npos)
                bytes = std::max(
                    bytes, flow.address->constant + instruction.operation.value_or(Operation{}).bytes_stored);
        }
        return static_cast<std::uint32_t>(bytes);
    }

    /// It steps over the red zone, and changes no flag but that which the hook returns. See LoopFrame.
    void add_hook_call(LoopEvent event) {
        constexpr std::size_t push_and_call = 5 + 6;
        code_.add({0x48, 0x8d, 0x64, 0x24, 0x80});  // lea -128(%rsp), %rsp
        const auto return_offset = static_cast<std::uint32_t>(code_.size() + push_and_call);
        code_.add({0x68});
        code_.add_plain(return_offset * loop_event_count + static_cast<std::uint32_t>(event));
        code_.add_relative({0xff, 0x15}, code_.label_at(offsetof(CodeHead, hook)));
        code_.add({0x48, 0x8d, 0xa4, 0x24, 0x88, 0, 0, 0});  // lea 136(%rsp), %rsp
    }

    /// Stores the counter's register in one member of LoopData, and loads it from another.
    void add_counter_swap(std::size_t stored, std::size_t loaded) {
        if (!counter_) return;
        const auto prefix = static_cast<std::uint8_t>(0x48 | *counter_ / 8 << 2);
        const auto operands = static_cast<std::uint8_t>(*counter_ % 8 << 3 | 5);
        code_.add_relative({prefix, 0x89, operands}, data(stored));
        code_.add_relative({prefix, 0x8b, operands}, data(loaded));
    }

    /// dec leaves the carry alone, and the other flags are not needed here.
    void add_countdown(CodeLabel at_limit) {
        if (counter_) {
            code_.add({static_cast<std::uint8_t>(0x48 | *counter_ / 8), 0xff,
                       static_cast<std::uint8_t>(0xc8 | *counter_ % 8)});
        } else {
            code_.add_relative({0x48, 0xff, 0x0d}, data(offsetof(LoopData, left)));
        }
        code_.add_relative({0x0f, 0x84}, at_limit);
    }

    void add_exit(CodeLabel label, LoopEvent event) {
        code_.place(label);
        add_counter_swap(offsetof(LoopData, left), offsetof(LoopData, saved_counter));
        add_hook_call(event);
    }

    /// Without a variant, the plain copy.
    void add_copy(std::optional<LoopVariant> variant) {
        std::map<ElfAddress, CodeLabel> inside;
        std::map<ElfAddress, CodeLabel> exits;
        for (const ListedInstruction& instruction : body_)
            inside[instruction.range.begin] = code_.new_label();
        const auto label_of = [&](ElfAddress target) {
            return inside.contains(target) ? inside[target]
                                           : exits.try_emplace(target, code_.new_label()).first->second;
        };
        const CodeLabel at_limit = code_.new_label();
        if (variant) add_counter_swap(offsetof(LoopData, saved_counter), offsetof(LoopData, left));
        if (variant) variants_.add_start(code_, *variant);
        code_.add_relative({jump_opcode}, inside[header_]);
        code_.pad_to(loop_alignment, '\xcc');

        for (std::size_t index = 0; index < body_.size(); ++index) {
            const auto& [range, text, operation, dataflow, file, line] = body_[index];
            code_.place(inside[range.begin]);
            if (variant && range.begin == header_) {
                add_countdown(at_limit);
                variants_.add_header(code_, *variant);
            }
            const Flow flow = operation.value_or(Operation{}).flow;
            if (flow == Flow::next) {
                variants_.add_instruction(code_, variant.value_or(LoopVariant::original), index);
            } else {
                add_branch(body_[index], label_of);
            }
            const bool is_followed = index + 1 < body_.size() && body_[index + 1].range.begin == range.end;
            if (flow != Flow::jump && !is_followed) code_.add_relative({jump_opcode}, label_of(range.end));
        }

        for (const auto& [target, label] : exits) {
            variant ? add_exit(label,
                               has_instruction_at(whole_, target) ? LoopEvent::exit_to_call : LoopEvent::exit)
                    : code_.place(label);
            code_.add_relative({jump_opcode}, target);
        }
        if (!variant) return;
        add_exit(at_limit, LoopEvent::exit);
        code_.add_relative({jump_opcode}, asking_);
    }

    void add_branch(const ListedInstruction& listed, const auto& label_of) {
        const Bytes bytes = file_.bytes_at(listed.range);
        const Instruction instruction =
            decode_function(Architecture::x86_64, bytes, value(listed.range.begin)).front();
        const ElfAddress target{instruction.target};
        if (listed.operation.value_or(Operation{}).flow == Flow::call) {
            const bool is_direct = read_x86_64_encoding(bytes).value_or(X86Encoding{}).branch_size != 0;
            return is_direct ? code_.add_relative({0xe8}, target) : code_.add_aimed(bytes, target);
        }
        // Instruction::form has the opcode of the short form.
        if (instruction.form == jump_opcode) return code_.add_relative({jump_opcode}, label_of(target));
        code_.add_relative({0x0f, static_cast<std::uint8_t>(instruction.form + 0x10)}, label_of(target));
    }

    const ElfFile& file_;
    std::span<const ListedInstruction> whole_;
    std::span<const ListedInstruction> body_;
    ElfAddress header_;
    LoopVariants variants_;
    std::optional<Register> counter_;  ///< a register that the loop does not use; else it counts in memory
    CodeWriter code_{{}};
    CodeLabel asking_ = code_.new_label();
};

std::string refuse_instruction(const ListedInstruction& instruction) {
    const Statement statement{instruction.text};
    if (!instruction.operation) return "one of its instructions cannot be decoded";
    if (!instruction.dataflow) return "this mpiprof was built without Zydis";
    if (statement.starts_with({"loop", "jrcxz", "jecxz", "xbegin", "syscall", "int"}) ||
        instruction.text.starts_with("rep"))
        return "its instruction " + instruction.text + " cannot be copied";
    const bool is_computed = !instruction.operation->target || instruction.dataflow->loads;
    return instruction.operation->flow == Flow::jump && is_computed ? "it jumps through a table" : "";
}

}  // namespace

PlannedLoop plan_loop(const WishedLoop& wish, const ElfFile& file) {
    const auto refuse = [&](std::string reason) { return PlannedLoop{wish.key, std::move(reason)}; };
    if (file.architecture() != Architecture::x86_64) return refuse("loops are measured only on x86-64");
    if (std::string refusal = refusal_of_file(file); !refusal.empty()) return refuse(refusal);

    const ElfAddress header{wish.header};
    const PatchSites sites{file, {header}};
    const AddressRange around = sites.frames().range_at(header).value_or(AddressRange{});
    const std::vector<ListedInstruction> function =
        list_code(file.architecture(), file.bytes_at(around), around.begin);
    std::vector<ListedInstruction> whole;
    for (std::size_t piece = 0; piece + 1 < wish.bounds.size(); piece += 2) {
        const AddressRange range{static_cast<ElfAddress>(wish.bounds[piece]),
                                 static_cast<ElfAddress>(wish.bounds[piece + 1])};
        std::ranges::copy(list_code(file.architecture(), file.bytes_at(range), range.begin),
                          std::back_inserter(whole));
    }
    for (ListedInstruction& instruction : whole) {
        if (std::string refusal = refuse_instruction(instruction); !refusal.empty()) return refuse(refusal);
        // Only the start of the function tells whether it has a frame pointer.
        const auto same = std::ranges::find(function, instruction.range, &ListedInstruction::range);
        if (same != function.end()) instruction = *same;
    }

    const std::vector<ListedInstruction> body = part_without_calls(whole, header);
    const std::optional<LoopFlow> flow = follow_loop(body, header);
    if (!flow) return refuse("it has a cycle that does not pass its first instruction");
    if (flow->live[flags_register]) return refuse("each iteration tests a comparison of the one before");
    const PatchSite site = sites.examine(header, function.empty() ? body : function);
    if (!site.refusal.empty()) return refuse(site.refusal);
    for (const Instruction& moved : site.moved) {
        if (!has_instruction_at(body, ElfAddress{moved.address}))
            return refuse("its first part is too short to hold a jump");
    }
    PlannedLoop planned = LoopLayout{file, whole, body, header, *flow}.plan(site);
    planned.key = wish.key;
    return planned;
}

}  // namespace mpiprof
