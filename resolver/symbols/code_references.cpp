#include "resolver/symbols/code_references.hpp"

#include <algorithm>
#include <string_view>

#include "resolver/code/instructions.hpp"
#include "resolver/elf/relocations.hpp"

namespace mpiprof {
namespace {

using namespace std::string_view_literals;

std::vector<Instruction> instructions_in(const ElfFile& code, AddressRange range) {
    return decode_function(code.architecture(), code.bytes_at(range), value(range.begin));
}

/// The address that an instruction refers to. Code at a fixed place on x86-64 has it as a constant.
std::optional<ElfAddress> address_in(const ElfFile& code, const Instruction& instruction) {
    if (instruction.has_target()) return ElfAddress{instruction.target};
    if (code.kind() != ElfKind::executable || code.architecture() != Architecture::x86_64 ||
        instruction.size < 5)
        return std::nullopt;
    const Bytes bytes = code.bytes_at(range_from(ElfAddress{instruction.address}, instruction.size));
    return ElfAddress{Cursor{bytes.last(4)}.read<std::uint32_t>()};
}

std::optional<ElfAddress> pointer_at(const ElfFile& code, ElfAddress slot) {
    try {
        for (const Relocation& relocation : read_relocations(code)) {
            if (relocation.place != value(slot)) continue;
            if (relocation.symbol != 0) return std::nullopt;
            return ElfAddress{relocation.addend};
        }
        return ElfAddress{Cursor{code.bytes_at(range_from(slot, sizeof slot))}.read<std::uint64_t>()};
    } catch (const MalformedInput&) {
        return std::nullopt;
    }
}

/// It clears the frame pointer, and then saves the loader's function for the exit.
bool is_start_of_glibc(Bytes code, Architecture architecture) {
    const std::string_view pattern = architecture == Architecture::x86_64
                                         ? "\x31\xed\x49\x89\xd1\x5e"sv
                                         : "\x1d\x00\x80\xd2\x1e\x00\x80\xd2\xe5\x03\x00\xaa"sv;
    constexpr std::size_t landing_pad_size = 4;
    return as_text(code).find(pattern) <= landing_pad_size;
}

}  // namespace

std::optional<ElfAddress> find_main(const ElfFile& code) {
    constexpr std::uint64_t start_code_size = 80;
    if (code.image().size() < sizeof(Elf64_Ehdr)) return std::nullopt;
    const AddressRange start =
        range_from(ElfAddress{Cursor{code.image()}.read<Elf64_Ehdr>().e_entry}, start_code_size);
    if (!is_start_of_glibc(code.bytes_at(start), code.architecture())) return std::nullopt;

    // Before glibc 2.34 it passes two more functions: before main on x86-64, and behind it on AArch64.
    const std::vector<Instruction> instructions = instructions_in(code, start);
    const auto call = std::ranges::find(instructions, Instruction::Kind::call, &Instruction::kind);
    if (call == instructions.begin() || call == instructions.end()) return std::nullopt;
    const auto argument =
        code.architecture() == Architecture::x86_64
            ? call - 1
            : std::ranges::find(instructions.begin(), call, Instruction::Kind::data, &Instruction::kind);
    const std::optional<ElfAddress> main = argument != call ? address_in(code, *argument) : std::nullopt;
    if (!main) return std::nullopt;
    if (argument->access_size != 0) return pointer_at(code, *main);
    if (!start.contains(*main)) return main;
    // On AArch64, a program at a fixed place passes a jump to main.
    const auto jump =
        std::ranges::find(call, instructions.end(), Instruction::Kind::jump, &Instruction::kind);
    return jump != instructions.end() ? address_in(code, *jump) : std::nullopt;
}

std::optional<AddressRange> find_user(const ElfFile& code, std::span<const CodeSymbol> functions,
                                      ElfAddress used) {
    // The user is of the same source file, and mostly the function just before.
    constexpr std::uint64_t widest_source_file = 1 << 20;
    const auto uses_it = [&](const CodeSymbol& function) {
        return function.entry != used && std::ranges::any_of(instructions_in(code, function.range),
                                                             [&](const Instruction& instruction) {
                                                                 return address_in(code, instruction) == used;
                                                             });
    };
    auto behind =
        std::ranges::upper_bound(functions, used, {}, [](const CodeSymbol& one) { return one.range.begin; });
    auto before = behind;
    while (true) {
        const std::uint64_t back =
            before != functions.begin() ? value(used) - value((before - 1)->range.begin) : UINT64_MAX;
        const std::uint64_t ahead =
            behind != functions.end() ? value(behind->range.begin) - value(used) : UINT64_MAX;
        if (std::min(back, ahead) > widest_source_file) return std::nullopt;
        const CodeSymbol& next = back / 8 <= ahead ? *--before : *behind++;
        if (uses_it(next)) return next.range;
    }
}

std::vector<ElfAddress> calls_in(const ElfFile& code, AddressRange function) {
    std::vector<ElfAddress> calls;
    for (const Instruction& instruction : instructions_in(code, function)) {
        const bool leaves =
            instruction.kind == Instruction::Kind::jump && !function.contains(ElfAddress{instruction.target});
        if (leaves || instruction.kind == Instruction::Kind::call)
            calls.push_back(ElfAddress{instruction.address});
    }
    return calls;
}

}  // namespace mpiprof
