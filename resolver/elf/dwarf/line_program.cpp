#include "resolver/elf/dwarf/line_program.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace mpiprof {
namespace {

class LineMachine {
public:
    LineMachine(const LineHeader& header, std::span<const ElfAddress> addresses, const CodeExtent& code)
        : header_{header},
          addresses_{addresses},
          code_{code},
          rows_(addresses.size()),
          missing_{addresses.size()} {
        for (unsigned opcode = header.opcode_base; opcode < special_.size(); ++opcode) {
            const unsigned step = opcode - header.opcode_base;
            special_[opcode] = {step / header.line_range * header.instruction_size,
                                step % header.line_range + static_cast<std::uint32_t>(header.line_base)};
        }
    }

    std::vector<LineRow> run() && {
        Cursor program{header_.program};
        while (missing_ > 0 && !program.at_end()) {
            const auto opcode = program.read<std::uint8_t>();
            if (opcode >= header_.opcode_base) {
                address_ += special_[opcode].address;
                row_.line += special_[opcode].line;
                emit_row();
            } else if (opcode == 0) {
                extended(Cursor{program.take(program.uleb128())});
            } else {
                standard(opcode, program);
            }
        }
        return std::move(rows_);
    }

private:
    static constexpr LineRow first_row{.file = 1, .line = 1, .found = true};

    void standard(std::uint8_t opcode, Cursor& program) {
        switch (opcode) {
            case DW_LNS_copy: emit_row(); break;
            case DW_LNS_advance_pc: address_ += program.uleb128() * header_.instruction_size; break;
            case DW_LNS_advance_line: row_.line += static_cast<std::uint32_t>(program.sleb128()); break;
            case DW_LNS_set_file: row_.file = static_cast<std::uint32_t>(program.uleb128()); break;
            case DW_LNS_set_column: row_.column = static_cast<std::uint32_t>(program.uleb128()); break;
            case DW_LNS_const_add_pc: address_ += special_.back().address; break;
            case DW_LNS_fixed_advance_pc: address_ += program.read<std::uint16_t>(); break;
            default:
                for (int left = std::to_integer<int>(header_.operand_counts[opcode - 1U]); left > 0; --left) {
                    program.uleb128();
                }
        }
    }

    void extended(Cursor operation) {
        if (operation.at_end()) return;
        const auto opcode = operation.read<std::uint8_t>();
        if (opcode == DW_LNE_set_address) {
            address_ = operation.remaining() == 4 ? operation.read<std::uint32_t>()
                                                  : operation.read<std::uint64_t>();
        } else if (opcode == DW_LNE_end_sequence) {
            emit_row();
            address_ = 0;
            row_ = first_row;
            previous_.found = false;
        }
    }

    /// A row ends the stretch of code that the row before it describes.
    void emit_row() {
        const ElfAddress here{address_};
        if (!previous_.found) {
            const auto first =
                code_.contains(here) ? std::ranges::lower_bound(addresses_, here) : addresses_.end();
            next_ = static_cast<std::size_t>(first - addresses_.begin());
        }
        for (; next_ < addresses_.size() && addresses_[next_] < here; ++next_) {
            if (rows_[next_].found) continue;
            rows_[next_] = previous_;
            --missing_;
        }
        previous_ = row_;
    }

    struct Advance {
        std::uint32_t address = 0;
        std::uint32_t line = 0;  ///< wraps around to go back
    };

    const LineHeader& header_;
    std::span<const ElfAddress> addresses_;
    const CodeExtent& code_;
    std::array<Advance, 256> special_{};

    std::uint64_t address_ = 0;
    LineRow row_ = first_row;
    LineRow previous_;  ///< not `found` at the start of a sequence

    std::vector<LineRow> rows_;
    std::size_t missing_;
    std::size_t next_ = 0;  ///< the first address that this sequence has not passed
};

}  // namespace

std::vector<LineRow> find_line_rows(const LineHeader& header, std::span<const ElfAddress> addresses,
                                    const CodeExtent& code) {
    return LineMachine{header, addresses, code}.run();
}

}  // namespace mpiprof
