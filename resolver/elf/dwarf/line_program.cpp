#include "resolver/elf/dwarf/line_program.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace mpiprof {
namespace {

class LineMachine {
public:
    LineMachine(const LineHeader& header, LineSearch& search, const CodeExtent& code)
        : header_{header}, search_{search}, addresses_{search.addresses}, code_{code} {
        Advance step;
        for (unsigned opcode = header.opcode_base; opcode < special_.size(); ++opcode) {
            special_[opcode] = {step.address, step.line + static_cast<std::uint32_t>(header.line_base)};
            if (++step.line == header.line_range) step = {step.address + header.instruction_size, 0};
        }
    }

    [[gnu::flatten]] void run() && {
        Cursor program{header_.program};
        while (!search_.is_complete() && !program.at_end()) {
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
            if (search_.rows[next_].found) continue;
            search_.rows[next_] = previous_;
            search_.found.push_back(next_);
        }
        previous_ = row_;
    }

    struct Advance {
        std::uint32_t address = 0;
        std::uint32_t line = 0;  ///< wraps around to go back
    };

    const LineHeader& header_;
    LineSearch& search_;
    std::span<const ElfAddress> addresses_;
    const CodeExtent& code_;
    std::array<Advance, 256> special_{};

    std::uint64_t address_ = 0;
    LineRow row_ = first_row;
    LineRow previous_;  ///< not `found` at the start of a sequence

    std::size_t next_ = 0;  ///< the first address that this sequence has not passed
};

}  // namespace

std::span<const std::size_t> LineSearch::run(const LineHeader& header, const CodeExtent& code) {
    const std::size_t before = found.size();
    LineMachine{header, *this, code}.run();
    return std::span{found}.subspan(before);
}

std::vector<LineRow> find_line_rows(const LineHeader& header, std::span<const ElfAddress> addresses,
                                    const CodeExtent& code) {
    LineSearch search{addresses};
    search.run(header, code);
    return std::move(search.rows);
}

}  // namespace mpiprof
