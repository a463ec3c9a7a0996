// Runs the program of a frame description, which changes the rules from instruction to instruction.
#include "wrappers/unwind/frame_entries.hpp"

namespace mpiprof {
namespace {

/// DW_CFA_*. The first three have an operand in their low six bits.
enum class FrameOperation : std::uint8_t {
    advance_loc = 0x40,
    offset = 0x80,
    restore = 0xc0,
    nop = 0x00,
    advance_loc1 = 0x02,
    advance_loc2,
    advance_loc4,
    offset_extended,
    restore_extended,
    undefined,
    same_value,
    in_register,
    remember_state,
    restore_state,
    def_cfa,
    def_cfa_register,
    def_cfa_offset,
    def_cfa_expression,
    expression,
    offset_extended_sf,
    def_cfa_sf,
    def_cfa_offset_sf,
    val_offset,
    val_offset_sf,
    val_expression,
    negate_ra_state = 0x2d,
    args_size,
    negative_offset_extended,
};

/// A signal stack has no room for copies of the rules. So the machine passes over all that lies between
/// remember_state and its restore_state, and comes back to run it only if the goal turns out to be in there.
class FrameMachine {
public:
    FrameMachine(const FrameDescription& description, Word goal, FrameRules& rules)
        : description_{description}, distance_{goal - description.begin}, rules_{rules} {}

    bool run() {
        const CommonFrameEntry& common = description_.common;
        if (common.return_register >= rules_.registers.size()) return false;
        rules_.return_register = common.return_register;
        rules_.signal_frame = common.signal_frame;
        if (!run_part(common.program)) return false;
        initial_ = rules_.registers;
        return run_part(description_.program);
    }

private:
    using Kind = RegisterRule::Kind;
    using enum FrameOperation;

    /// Compilers nest one deep.
    static constexpr int most_open_states = 64;

    struct Remembered {
        std::size_t position = 0;
        std::uint64_t distance = 0;
    };

    bool run_part(Bytes program) {
        reader_ = FieldReader{program};
        for (int open_states = 0; open_states < most_open_states; ++open_states) {
            while (!arrived_ && !reader_.at_end()) execute(reader_.byte());
            if (passing_ == 0 || reader_.failed()) return !reader_.failed();
            reader_.seek(remembered_.position);
            distance_ = remembered_.distance;
            arrived_ = false;
            passing_ = 0;
        }
        return false;
    }

    void execute(std::uint8_t opcode) {
        const std::uint64_t packed = opcode & 0x3fU;
        switch (static_cast<FrameOperation>(opcode & 0xc0U)) {
            case advance_loc: return advance(packed);
            case offset: return set(packed, {Kind::at_offset, scaled(reader_.uleb128())});
            case restore: return reset(packed);
            default: return execute_extended(static_cast<FrameOperation>(opcode));
        }
    }

    void execute_extended(FrameOperation operation) {
        FrameAddressRule ignored;
        FrameAddressRule& frame = passing_ == 0 ? rules_.frame_address : ignored;
        switch (operation) {
            case nop:
            case negate_ra_state: break;  // AArch64's signatures are taken off whether announced or not
            case args_size: reader_.uleb128(); break;
            case advance_loc1: advance(reader_.byte()); break;
            case advance_loc2: advance(reader_.read<std::uint16_t>()); break;
            case advance_loc4: advance(reader_.read<std::uint32_t>()); break;
            case remember_state: remember(); break;
            case restore_state: recall(); break;
            case def_cfa: frame = {reader_.uleb128(), static_cast<std::int64_t>(reader_.uleb128())}; break;
            case def_cfa_sf: frame = {reader_.uleb128(), scaled(reader_.sleb128())}; break;
            case def_cfa_register: frame = {reader_.uleb128(), frame.offset}; break;
            case def_cfa_offset: frame.offset = static_cast<std::int64_t>(reader_.uleb128()); break;
            case def_cfa_offset_sf: frame.offset = scaled(reader_.sleb128()); break;
            case def_cfa_expression: frame.expression = reader_.take(reader_.uleb128()); break;
            case restore_extended: reset(reader_.uleb128()); break;
            default: {
                const std::uint64_t number = reader_.uleb128();
                set(number, read_rule(operation));
            }
        }
    }

    RegisterRule read_rule(FrameOperation operation) {
        switch (operation) {
            case undefined: return {Kind::undefined};
            case same_value: return {Kind::unchanged};
            case offset_extended: return {Kind::at_offset, scaled(reader_.uleb128())};
            case offset_extended_sf: return {Kind::at_offset, scaled(reader_.sleb128())};
            case negative_offset_extended: return {Kind::at_offset, scaled(0 - reader_.uleb128())};
            case val_offset: return {Kind::is_offset, scaled(reader_.uleb128())};
            case val_offset_sf: return {Kind::is_offset, scaled(reader_.sleb128())};
            case in_register: return {Kind::in_register, static_cast<std::int64_t>(reader_.uleb128())};
            case expression: return {Kind::at_expression, 0, reader_.take(reader_.uleb128())};
            case val_expression: return {Kind::is_expression, 0, reader_.take(reader_.uleb128())};
            default: reader_.fail(); return {};
        }
    }

    template <class Integer>
    std::int64_t scaled(Integer factor) const {
        // Unsigned, so that a damaged factor wraps around.
        return static_cast<std::int64_t>(static_cast<std::uint64_t>(factor) *
                                         static_cast<std::uint64_t>(description_.common.data_alignment));
    }

    void advance(std::uint64_t steps) {
        const std::uint64_t bytes = steps * description_.common.code_alignment;
        arrived_ = bytes > distance_;
        distance_ -= bytes;
    }

    /// Vector registers have higher numbers, and play no part in finding a caller.
    void set(std::uint64_t number, const RegisterRule& rule) {
        if (passing_ == 0 && number < rules_.registers.size()) rules_.registers[number] = rule;
    }

    void reset(std::uint64_t number) {
        if (number < initial_.size()) set(number, initial_[number]);
    }

    void remember() {
        if (passing_++ == 0) remembered_ = {reader_.position(), distance_};
    }

    void recall() {
        if (passing_ == 0) return reader_.fail();
        --passing_;
    }

    const FrameDescription& description_;
    FieldReader reader_{{}};
    std::uint64_t distance_;  ///< the bytes of code still to pass
    bool arrived_ = false;
    std::size_t passing_ = 0;  ///< the remembered states that are not restored yet
    Remembered remembered_;    ///< behind the first of them
    FrameRules& rules_;
    decltype(FrameRules::registers) initial_{};
};

}  // namespace

std::optional<FrameRules> run_frame_program(const FrameDescription& description, Word address) {
    std::optional<FrameRules> rules{std::in_place};
    if (!FrameMachine{description, address, *rules}.run()) rules.reset();
    return rules;
}

}  // namespace mpiprof
