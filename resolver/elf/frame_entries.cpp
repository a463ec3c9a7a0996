#include "resolver/elf/frame_entries.hpp"

#include <dwarf.h>

namespace mpiprof {
namespace {

constexpr std::uint32_t long_entry_mark = 0xffffffff;
constexpr std::uint8_t pointer_format_bits = 0x0f;

/// Confined to one entry, but its positions are offsets in the section.
Cursor entry_cursor(const FrameSection& section, const FrameEntry& entry) {
    Cursor cursor{section.bytes.first(entry.end)};
    cursor.seek(entry.body);
    return cursor;
}

std::uint64_t read_encoded_number(Cursor& cursor, std::uint8_t encoding, const FrameSection& section) {
    switch (encoding & pointer_format_bits) {
        case DW_EH_PE_absptr:
            return section.address_size == 4 ? cursor.read<std::uint32_t>() : cursor.read<std::uint64_t>();
        case DW_EH_PE_uleb128: return cursor.uleb128();
        case DW_EH_PE_sleb128: return static_cast<std::uint64_t>(cursor.sleb128());
        case DW_EH_PE_udata2: return cursor.read<std::uint16_t>();
        case DW_EH_PE_sdata2: return static_cast<std::uint64_t>(cursor.read<std::int16_t>());
        case DW_EH_PE_udata4: return cursor.read<std::uint32_t>();
        case DW_EH_PE_sdata4: return static_cast<std::uint64_t>(cursor.read<std::int32_t>());
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8: return cursor.read<std::uint64_t>();
        default: throw MalformedInput{"a frame entry has an unknown pointer format"};
    }
}

std::uint64_t read_code_address(Cursor& cursor, std::uint8_t encoding, const FrameSection& section) {
    const std::uint64_t here = value(section.address) + cursor.position();
    const std::uint64_t number = read_encoded_number(cursor, encoding, section);
    switch (encoding & ~pointer_format_bits) {
        case DW_EH_PE_absptr: return number;
        case DW_EH_PE_pcrel: return here + number;
        default: throw MalformedInput{"a frame entry has an unknown pointer base"};
    }
}

void read_augmentation(std::string_view letters, Cursor data, const FrameSection& section,
                       CommonFrameEntry& common) {
    for (const char letter : letters) {
        switch (letter) {
            case 'R': common.pointer_encoding = data.read<std::uint8_t>(); break;
            case 'S': common.signal_frame = true; break;
            case 'L': data.skip(1); break;
            case 'P': read_encoded_number(data, data.read<std::uint8_t>(), section); break;
            case 'B':         // AArch64's second key for signing return addresses
            case 'G': break;  // AArch64's tagged stack memory
            default: throw MalformedInput{"a frame entry has an unknown augmentation"};
        }
    }
}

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

std::optional<FrameEntry> read_frame_entry(const FrameSection& section, std::size_t offset) {
    Cursor cursor{section.bytes};
    cursor.seek(offset);
    std::uint64_t length = cursor.read<std::uint32_t>();
    const bool is_long = length == long_entry_mark;
    if (is_long) length = cursor.read<std::uint64_t>();
    if (length == 0) return std::nullopt;

    const std::size_t start = cursor.position();
    Cursor content{cursor.take(length)};
    const bool has_long_id = is_long && !section.is_eh_frame;
    const std::uint64_t id = has_long_id ? content.read<std::uint64_t>() : content.read<std::uint32_t>();
    FrameEntry entry{.body = start + content.position(), .end = cursor.position()};
    if (section.is_eh_frame) {
        if (id != 0) entry.common_entry = start - id;
    } else if (id != (has_long_id ? DW_CIE_ID_64 : DW_CIE_ID_32)) {
        entry.common_entry = id;
    }
    return entry;
}

CommonFrameEntry read_common_entry(const FrameSection& section, std::size_t offset) {
    const std::optional<FrameEntry> entry = read_frame_entry(section, offset);
    if (!entry || entry->common_entry) throw MalformedInput{"a frame description has no common entry"};
    Cursor cursor = entry_cursor(section, *entry);
    const auto version = cursor.read<std::uint8_t>();
    const std::string_view augmentation = cursor.c_string();
    if (version >= 4) cursor.skip(2);  // the sizes of an address and of a segment selector

    CommonFrameEntry common;
    common.code_alignment = cursor.uleb128();
    common.data_alignment = cursor.sleb128();
    common.return_register = version == 1 ? cursor.read<std::uint8_t>() : cursor.uleb128();
    common.has_augmentation_data = augmentation.starts_with('z');
    if (common.has_augmentation_data) {
        read_augmentation(augmentation.substr(1), Cursor{cursor.take(cursor.uleb128())}, section, common);
    } else {
        read_augmentation(augmentation, Cursor{{}}, section, common);
    }
    common.program = cursor.take(cursor.remaining());
    return common;
}

FrameDescription read_description(const FrameSection& section, const FrameEntry& entry,
                                  const CommonFrameEntry& common) {
    Cursor cursor = entry_cursor(section, entry);
    const std::uint64_t begin = read_code_address(cursor, common.pointer_encoding, section);
    const std::uint64_t size = read_encoded_number(cursor, common.pointer_encoding, section);
    if (common.has_augmentation_data) cursor.skip(cursor.uleb128());
    return {{ElfAddress{begin}, ElfAddress{begin + size}}, cursor.take(cursor.remaining())};
}

FrameRules run_frame_program(const CommonFrameEntry& common, const FrameDescription& description,
                             ElfAddress address) {
    return FrameMachine{common, description.range.begin, address}.run(description.program);
}

}  // namespace mpiprof
