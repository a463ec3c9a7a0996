#include "resolver/elf/dwarf/line_program.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace mpiprof {
namespace {

class LineHeaderReader {
public:
    LineHeaderReader(const LineSections& sections, std::uint64_t start)
        : sections_{sections}, cursor_{sections.lines} {
        cursor_.seek(start);
    }

    LineHeader read() {
        constexpr std::uint32_t marks_64_bit_format = 0xffffffff;
        const auto length = cursor_.read<std::uint32_t>();
        wide_ = length == marks_64_bit_format;
        cursor_ = Cursor{cursor_.take(wide_ ? offset() : length)};

        LineHeader header{.version = cursor_.read<std::uint16_t>()};
        if (header.version < 2 || header.version > 5)
            throw MalformedInput{"a line table has an unknown version"};
        if (header.version >= 5) cursor_.skip(2);  // the sizes of addresses and segment selectors
        const Bytes fields = cursor_.take(offset());
        header.program = cursor_.take(cursor_.remaining());
        cursor_ = Cursor{fields};

        read_opcode_rules(header);
        header.directories = header.version >= 5 ? described_entries() : plain_entries(false);
        header.files = header.version >= 5 ? described_entries() : plain_entries(true);
        return header;
    }

private:
    std::uint64_t offset() { return wide_ ? cursor_.read<std::uint64_t>() : cursor_.read<std::uint32_t>(); }

    void read_opcode_rules(LineHeader& header) {
        header.instruction_size = cursor_.read<std::uint8_t>();
        cursor_.skip(header.version >= 4 ? 2 : 1);  // operations in an instruction; default is_stmt
        header.line_base = cursor_.read<std::int8_t>();
        header.line_range = cursor_.read<std::uint8_t>();
        header.opcode_base = cursor_.read<std::uint8_t>();
        if (header.line_range == 0 || header.opcode_base == 0)
            throw MalformedInput{"a line table has no opcodes"};
        header.operand_counts = cursor_.take(header.opcode_base - 1U);
    }

    /// Before DWARF 5 entries count from 1.
    std::vector<LineHeader::File> plain_entries(bool are_files) {
        std::vector<LineHeader::File> entries(1);
        for (std::string_view name = cursor_.c_string(); !name.empty(); name = cursor_.c_string()) {
            entries.push_back({name, are_files ? cursor_.uleb128() : 0});
            if (!are_files) continue;
            cursor_.uleb128();  // time
            cursor_.uleb128();  // size
        }
        return entries;
    }

    std::vector<LineHeader::File> described_entries() {
        struct Field {
            std::uint64_t content;
            std::uint64_t form;
        };
        std::vector<Field> fields(cursor_.read<std::uint8_t>());
        for (Field& field : fields) field = {cursor_.uleb128(), cursor_.uleb128()};

        const std::uint64_t count = cursor_.uleb128();
        if (count > cursor_.remaining()) throw MalformedInput{"a line table counts more files than it holds"};
        std::vector<LineHeader::File> entries(count);
        for (LineHeader::File& entry : entries) {
            for (const Field& field : fields) {
                const Value read = value_of(field.form);
                if (field.content == DW_LNCT_path) entry.name = read.text;
                if (field.content == DW_LNCT_directory_index) entry.directory = read.number;
            }
        }
        return entries;
    }

    struct Value {
        std::string_view text;
        std::uint64_t number = 0;
    };

    Value value_of(std::uint64_t form) {
        switch (form) {
            case DW_FORM_string: return {.text = cursor_.c_string()};
            case DW_FORM_strp: return {.text = string_in(sections_.strings)};
            case DW_FORM_line_strp: return {.text = string_in(sections_.line_strings)};
            case DW_FORM_udata: return {.number = cursor_.uleb128()};
            case DW_FORM_data1: return {.number = cursor_.read<std::uint8_t>()};
            case DW_FORM_data2: return {.number = cursor_.read<std::uint16_t>()};
            case DW_FORM_data4: return {.number = cursor_.read<std::uint32_t>()};
            case DW_FORM_data8: return {.number = cursor_.read<std::uint64_t>()};
            case DW_FORM_data16: cursor_.skip(16); return {};
            case DW_FORM_block: cursor_.skip(cursor_.uleb128()); return {};
            default: throw MalformedInput{"a line table describes its files in an unknown form"};
        }
    }

    std::string_view string_in(Bytes strings) {
        Cursor text{strings};
        text.seek(offset());
        return text.c_string();
    }

    const LineSections& sections_;
    Cursor cursor_;
    bool wide_ = false;
};

void descend_to(std::string& path, std::string_view part) {
    if (part.empty()) return;
    if (part.starts_with('/')) path.clear();
    if (!path.empty() && !path.ends_with('/')) path += '/';
    path += part;
}

class LineMachine {
public:
    LineMachine(const LineHeader& header, std::span<const ElfAddress> addresses, const CodeExtent& code)
        : header_{header}, addresses_{addresses}, code_{code}, rows_(addresses.size()) {
        Advance step;
        for (unsigned opcode = header.opcode_base; opcode < special_.size(); ++opcode) {
            special_[opcode] = {step.address, step.line + static_cast<std::uint32_t>(header.line_base)};
            if (++step.line == header.line_range) step = {step.address + header.instruction_size, 0};
        }
    }

    [[gnu::flatten]] std::vector<LineRow> run() && {
        Cursor program{header_.program};
        while (found_ < rows_.size() && !program.at_end()) {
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
            ++found_;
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
    std::vector<LineRow> rows_;  ///< for each address
    std::size_t found_ = 0;
    std::array<Advance, 256> special_{};

    std::uint64_t address_ = 0;
    LineRow row_ = first_row;
    LineRow previous_;  ///< not `found` at the start of a sequence

    std::size_t next_ = 0;  ///< the first address that this sequence has not passed
};

}  // namespace

LineHeader read_line_header(const LineSections& sections, std::uint64_t offset) {
    return LineHeaderReader{sections, offset}.read();
}

std::string source_path(const LineHeader& header, std::uint64_t file, std::string_view compiled_in) {
    if (file >= header.files.size() || header.files[file].name.empty()) return {};
    const LineHeader::File& entry = header.files[file];
    const bool is_compilation_directory = header.version >= 5 && entry.directory == 0;
    std::string path{is_compilation_directory ? "" : compiled_in};
    if (entry.directory < header.directories.size())
        descend_to(path, header.directories[entry.directory].name);
    descend_to(path, entry.name);
    return path;
}

std::vector<LineRow> find_line_rows(const LineHeader& header, std::span<const ElfAddress> addresses,
                                    const CodeExtent& code) {
    return LineMachine{header, addresses, code}.run();
}

}  // namespace mpiprof
