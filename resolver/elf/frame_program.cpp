// The small machine whose program tells, instruction by instruction, where a function keeps its caller's
// state.
#include <dwarf.h>

#include "resolver/elf/frame_entries.hpp"

namespace mpiprof {
namespace {

class FrameMachine {
public:
    FrameMachine(const CommonFrameEntry& common, ElfAddress entry, ElfAddress goal)
        : common_{common}, distance_{value(goal) - value(entry)} {
        if (common.return_register >= rules_.registers.size()) fail();
        rules_.return_register = common.return_register;
        rules_.signal_frame = common.signal_frame;
        run(common.program);
        initial_ = rules_;
    }

    const FrameRules& run(Bytes program) {
        for (Cursor cursor{program}; !arrived_ && !cursor.at_end();) execute(cursor);
        return rules_;
    }

private:
    using Kind = RegisterRule::Kind;

    /// Compilers nest one deep.
    static constexpr std::size_t max_remembered = 64;

    [[noreturn]] static void fail() { throw MalformedInput{"a call-frame program cannot be followed"}; }

    void execute(Cursor& cursor) {
        const auto opcode = cursor.read<std::uint8_t>();
        const std::uint64_t packed = opcode & 0x3fU;
        switch (opcode & 0xc0U) {
            case DW_CFA_advance_loc: return advance(packed);
            case DW_CFA_offset: return set(packed, {Kind::at_offset, scaled(cursor.uleb128())});
            case DW_CFA_restore: return restore(packed);
            default: return execute_extended(opcode, cursor);
        }
    }

    void execute_extended(std::uint8_t opcode, Cursor& cursor) {
        FrameAddressRule& frame = rules_.frame_address;
        switch (opcode) {
            case DW_CFA_nop:
            case DW_CFA_AARCH64_negate_ra_state: break;  // signatures are taken off whether announced or not
            case DW_CFA_GNU_args_size: cursor.uleb128(); break;
            case DW_CFA_advance_loc1: advance(cursor.read<std::uint8_t>()); break;
            case DW_CFA_advance_loc2: advance(cursor.read<std::uint16_t>()); break;
            case DW_CFA_advance_loc4: advance(cursor.read<std::uint32_t>()); break;
            case DW_CFA_remember_state: remember(); break;
            case DW_CFA_restore_state: recall(); break;
            case DW_CFA_def_cfa:
                frame = {cursor.uleb128(), static_cast<std::int64_t>(cursor.uleb128())};
                break;
            case DW_CFA_def_cfa_sf: frame = {cursor.uleb128(), scaled(cursor.sleb128())}; break;
            case DW_CFA_def_cfa_register: frame = {cursor.uleb128(), frame.offset}; break;
            case DW_CFA_def_cfa_offset: frame.offset = static_cast<std::int64_t>(cursor.uleb128()); break;
            case DW_CFA_def_cfa_offset_sf: frame.offset = scaled(cursor.sleb128()); break;
            case DW_CFA_def_cfa_expression: frame.expression = cursor.take(cursor.uleb128()); break;
            case DW_CFA_restore_extended: restore(cursor.uleb128()); break;
            default: {
                const std::uint64_t number = cursor.uleb128();
                set(number, read_rule(opcode, cursor));
            }
        }
    }

    RegisterRule read_rule(std::uint8_t opcode, Cursor& cursor) const {
        switch (opcode) {
            case DW_CFA_undefined: return {Kind::undefined};
            case DW_CFA_same_value: return {Kind::unchanged};
            case DW_CFA_offset_extended: return {Kind::at_offset, scaled(cursor.uleb128())};
            case DW_CFA_offset_extended_sf: return {Kind::at_offset, scaled(cursor.sleb128())};
            case DW_CFA_GNU_negative_offset_extended: return {Kind::at_offset, scaled(0 - cursor.uleb128())};
            case DW_CFA_val_offset: return {Kind::is_offset, scaled(cursor.uleb128())};
            case DW_CFA_val_offset_sf: return {Kind::is_offset, scaled(cursor.sleb128())};
            case DW_CFA_register: return {Kind::in_register, static_cast<std::int64_t>(cursor.uleb128())};
            case DW_CFA_expression: return {Kind::at_expression, 0, cursor.take(cursor.uleb128())};
            case DW_CFA_val_expression: return {Kind::is_expression, 0, cursor.take(cursor.uleb128())};
            default: fail();
        }
    }

    template <class Integer>
    std::int64_t scaled(Integer factor) const {
        // Unsigned, so that a damaged factor wraps around.
        return static_cast<std::int64_t>(static_cast<std::uint64_t>(factor) *
                                         static_cast<std::uint64_t>(common_.data_alignment));
    }

    void advance(std::uint64_t steps) {
        const std::uint64_t bytes = steps * common_.code_alignment;
        arrived_ = bytes > distance_;
        distance_ -= bytes;
    }

    /// Vector registers have higher numbers, and play no part in finding a caller.
    void set(std::uint64_t number, const RegisterRule& rule) {
        if (number < rules_.registers.size()) rules_.registers[number] = rule;
    }

    void restore(std::uint64_t number) {
        if (number < rules_.registers.size()) rules_.registers[number] = initial_.registers[number];
    }

    void remember() {
        if (remembered_.size() == max_remembered) fail();
        remembered_.push_back(rules_);
    }

    void recall() {
        if (remembered_.empty()) fail();
        rules_ = remembered_.back();
        remembered_.pop_back();
    }

    const CommonFrameEntry& common_;
    std::uint64_t distance_;  ///< the bytes of code still to pass
    bool arrived_ = false;
    FrameRules rules_;
    FrameRules initial_;
    std::vector<FrameRules> remembered_;
};

}  // namespace

FrameRules run_frame_program(const CommonFrameEntry& common, const FrameDescription& description,
                             ElfAddress address) {
    return FrameMachine{common, description.range.begin, address}.run(description.program);
}

}  // namespace mpiprof
