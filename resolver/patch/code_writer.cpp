#include "resolver/patch/code_writer.hpp"

#include "resolver/code/instructions.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t distance_size = sizeof(std::int32_t);

std::size_t displacement_in(Bytes instruction) {
    return read_x86_64_encoding(instruction).value_or(X86Encoding{}).displacement;
}

}  // namespace

CodeWriter::Label CodeWriter::new_label() {
    return label_at(0);
}

CodeWriter::Label CodeWriter::label_at(std::int64_t offset) {
    labels_.push_back(offset);
    return Label{labels_.size() - 1};
}

void CodeWriter::add_fixup(Fixup::Kind kind, std::size_t field, ElfAddress target) {
    const std::size_t tail = kind == Fixup::Kind::distance ? size() - field : 0;
    fixups_.push_back(
        {value(target), static_cast<std::uint32_t>(field), kind, static_cast<std::uint16_t>(tail)});
}

void CodeWriter::add_address(ElfAddress target) {
    add_fixup(Fixup::Kind::address, size(), target);
    add_plain(std::uint64_t{0});
}

void CodeWriter::add_branch(ElfAddress target) {
    add_fixup(Fixup::Kind::branch, size(), target);
    add_plain(std::uint32_t{0});
}

void CodeWriter::add_relative(std::initializer_list<std::uint8_t> opcode, Label target) {
    add(opcode);
    add_plain(std::int32_t{0});
    references_.push_back({size() - distance_size, size(), target});
}

void CodeWriter::add_relative(std::initializer_list<std::uint8_t> opcode, ElfAddress target) {
    add(opcode);
    add_plain(std::int32_t{0});
    add_fixup(Fixup::Kind::distance, size() - distance_size, target);
}

void CodeWriter::add_aimed(Bytes instruction, Label target) {
    const std::size_t start = size();
    add(instruction);
    if (const std::size_t field = displacement_in(instruction))
        references_.push_back({start + field, size(), target});
}

void CodeWriter::add_aimed(Bytes instruction, ElfAddress target) {
    const std::size_t start = size();
    add(instruction);
    if (const std::size_t field = displacement_in(instruction))
        add_fixup(Fixup::Kind::distance, start + field, target);
}

Patch CodeWriter::finish(ElfAddress address, Bytes original, std::string replacement) && {
    for (const auto& [field, end, target] : references_)
        overwrite(field, static_cast<std::int32_t>(labels_[static_cast<std::size_t>(target)] -
                                                   static_cast<std::int64_t>(end)));
    add_plain(std::uint64_t{0});  // so that no fixup lies at the very end
    pad_to(probe_code_size, 0);
    return {value(address), std::string{as_text(original)}, std::move(replacement), std::move(code_),
            std::move(fixups_)};
}

}  // namespace mpiprof
