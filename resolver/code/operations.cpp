#include "resolver/code/operations.hpp"

#include <algorithm>
#include <array>

#include "resolver/code/instructions.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

bool mentions(std::string_view operand, std::string_view part) {
    return operand.find(part) != std::string_view::npos;
}

std::uint32_t x86_register_bits(std::string_view operand) {
    if (mentions(operand, "[")) return 0;
    return operand.starts_with("zmm")   ? 512
           : operand.starts_with("ymm") ? 256
           : operand.starts_with("xmm") ? 128
                                        : 0;
}

std::uint32_t x86_memory_bytes(std::string_view operand) {
    using Size = std::pair<std::string_view, std::uint32_t>;
    constexpr std::array<Size, 9> sizes{{{"byte", 1},
                                         {"word", 2},
                                         {"dword", 4},
                                         {"qword", 8},
                                         {"tbyte", 10},
                                         {"xword", 10},
                                         {"xmmword", 16},
                                         {"ymmword", 32},
                                         {"zmmword", 64}}};
    const auto* const size = std::ranges::find(sizes, operand.substr(0, operand.find(' ')), &Size::first);
    return size != sizes.end() ? size->second : 0;
}

Flow x86_flow(const Statement& statement) {
    if (statement.is({"ret", "ud2", "hlt", "int3"})) return Flow::stop;
    if (statement.is({"call"})) return Flow::call;
    if (statement.is({"jmp"})) return Flow::jump;
    return statement.starts_with({"j", "loop"}) ? Flow::branch : Flow::next;
}

/// The functions below get the mnemonic without AVX's leading v.
void add_x86_arithmetic(Operation& operation, const Statement& statement) {
    const std::string_view name = statement.mnemonic;
    std::uint32_t width = 0;
    for (const std::string_view operand : statement.operands)
        width = std::max(width, x86_register_bits(operand));
    if (width == 0) {
        const bool x87 = statement.starts_with({"fadd", "fsub", "fmul", "fdiv", "fsqrt"});
        operation.flops = x87 ? 1 : 0;
        operation.divides = statement.starts_with({"fdiv"}) || statement.is({"div", "idiv"});
        operation.takes_root = statement.is({"fsqrt"});
        return;
    }
    if (statement.starts_with({"padd", "psub", "pmul", "pmadd", "pmin", "pmax"}))
        operation.vector_bits = width;

    const bool packed = name.ends_with("ps") || name.ends_with("pd");
    const bool fused = statement.starts_with({"fmadd", "fmsub", "fnmadd", "fnmsub"});
    const bool simple = statement.starts_with(
        {"add", "sub", "mul", "div", "sqrt", "min", "max", "hadd", "hsub", "rcp", "rsqrt"});
    if (!fused && !simple) return;
    const std::uint32_t lanes = packed ? width / (name.ends_with('d') ? 64 : 32) : 1;
    operation.flops = lanes * (fused ? 2 : 1);
    operation.vector_bits = packed ? width : 0;
    operation.divides = name.starts_with("div");
    operation.takes_root = name.starts_with("sqrt");
}

/// A gather or scatter states the size of one element, and moves one for each lane that has an index.
std::uint32_t scattered_bytes(const Statement& statement, std::string_view memory) {
    const std::string_view name = statement.mnemonic;
    const std::uint32_t element = name.ends_with("pd") || name.ends_with('q') ? 8 : 4;
    const std::uint32_t index = mentions(name, "erq") ? 8 : 4;
    std::uint32_t data_bits = 0;
    for (const std::string_view operand : statement.operands)
        data_bits = std::max(data_bits, x86_register_bits(operand));
    const std::uint32_t index_bytes = mentions(memory, "zmm") ? 64 : mentions(memory, "ymm") ? 32 : 16;
    return element * std::min(data_bits / 8 / element, index_bytes / index);
}

void add_x86_memory(Operation& operation, const Statement& statement, bool has_frame_pointer) {
    if (statement.is({"push"})) operation.bytes_stored = 8;
    if (statement.is({"pop"})) operation.bytes_loaded = 8;
    operation.on_stack = statement.is({"push", "pop"});

    const auto memory = std::ranges::find_if(statement.operands,
                                             [](std::string_view operand) { return mentions(operand, "["); });
    if (memory == statement.operands.end() || statement.starts_with({"lea", "nop", "prefetch"})) return;
    const bool scattered = statement.starts_with({"gather", "pgather", "scatter", "pscatter"});
    const std::uint32_t bytes = scattered ? scattered_bytes(statement, *memory) : x86_memory_bytes(*memory);
    const bool only_writes =
        statement.starts_with({"mov", "extract", "pextr", "maskmov", "pmaskmov", "scatter", "pscatter", "set",
                               "fst", "fist", "compress", "pcompress", "cvtps2ph", "pmov", "stos"});
    const bool only_reads =
        statement.is({"cmp", "test", "bt", "push", "call", "jmp", "mul", "imul", "div", "idiv"}) ||
        (statement.mnemonic.starts_with('f') && !only_writes);
    const bool is_destination = memory == statement.operands.begin() && !only_reads;
    if (is_destination) operation.bytes_stored = bytes;
    if (!is_destination || !only_writes) operation.bytes_loaded = bytes;
    operation.on_stack |= mentions(*memory, "[rsp") || (has_frame_pointer && mentions(*memory, "[rbp"));
}

/// "d0" is one lane of 8 bytes, "v0.4s" four of 4, and "v0.d[1]" one of 8.
struct Arrangement {
    std::uint32_t lanes = 1;
    std::uint32_t lane_bytes = 0;
};

Arrangement arrangement_of(std::string_view operand) {
    const auto bytes_of_letter = [](char letter) -> std::uint32_t {
        switch (letter) {
            case 'b': return 1;
            case 'h': return 2;
            case 's':
            case 'w': return 4;
            case 'd':
            case 'x': return 8;
            case 'q': return 16;
            default: return 0;
        }
    };
    const std::size_t dot = operand.find('.');
    if (dot == std::string_view::npos) return {1, operand.empty() ? 0 : bytes_of_letter(operand.front())};
    const std::string_view shape = operand.substr(dot + 1);
    const std::size_t letter = shape.find_first_not_of("0123456789");
    if (letter == std::string_view::npos) return {};
    return {parse_integer<std::uint32_t>(shape.substr(0, letter)).value_or(1),
            bytes_of_letter(shape[letter])};
}

Flow aarch64_flow(const Statement& statement) {
    if (statement.starts_with({"ret", "brk", "udf"})) return Flow::stop;
    if (statement.is({"bl", "blr"})) return Flow::call;
    if (statement.is({"b", "br"})) return Flow::jump;
    return statement.starts_with({"b.", "cbz", "cbnz", "tbz", "tbnz"}) ? Flow::branch : Flow::next;
}

void add_aarch64_arithmetic(Operation& operation, const Statement& statement) {
    const auto [lanes, lane_bytes] = arrangement_of(statement.operands.front());
    const bool fused = statement.is({"fmadd", "fmsub", "fnmadd", "fnmsub", "fmla", "fmls"});
    const bool simple = statement.starts_with(
        {"fadd", "fsub", "fmul", "fnmul", "fdiv", "fsqrt", "fmin", "fmax", "fabd", "frecp", "frsqrt"});
    const bool integer = statement.is({"add", "sub", "mul", "mla", "mls", "smin", "smax", "umin", "umax"});
    if (fused || simple) operation.flops = lanes * (fused ? 2 : 1);
    if ((fused || simple || integer) && lanes > 1) operation.vector_bits = lanes * lane_bytes * 8;
    operation.divides = statement.is({"fdiv", "sdiv", "udiv"});
    operation.takes_root = statement.is({"fsqrt"});
}

std::uint32_t aarch64_transfer_bytes(const Statement& statement) {
    const std::string_view name = statement.mnemonic;
    const std::string_view first = statement.operands.front();
    const auto [lanes, lane_bytes] = arrangement_of(first);
    if (first.starts_with('{')) {
        const auto registers = static_cast<std::uint32_t>(std::ranges::count(first, 'v'));
        return registers * lane_bytes *
               (name.ends_with('r') ? 1 : lanes);  // ld1r copies one element to all lanes
    }
    const std::uint32_t each = name.ends_with("sw")  ? 4
                               : name.ends_with('b') ? 1
                               : name.ends_with('h') ? 2
                                                     : lane_bytes;
    return statement.is({"ldp", "stp", "ldnp", "stnp", "ldpsw"}) ? 2 * each : each;
}

std::string raw_bytes(Bytes code) {
    std::string text = ".byte";
    for (const std::byte byte : code) text += ' ' + format_hex(static_cast<std::uint64_t>(byte));
    return text;
}

}  // namespace

Statement::Statement(std::string_view text) {
    const auto skip_spaces = [&] {
        text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
    };
    do {
        mnemonic = text.substr(0, text.find_first_of(" \t"));
        text.remove_prefix(mnemonic.size());
        skip_spaces();
    } while (!text.empty() && is({"lock", "notrack", "bnd", "rep", "repe", "repne", "repz", "repnz"}));

    while (!text.empty()) {
        std::size_t end = 0;
        for (int depth = 0; end < text.size() && (text[end] != ',' || depth > 0); ++end) {
            depth += text[end] == '[' || text[end] == '{' ? 1 : text[end] == ']' || text[end] == '}' ? -1 : 0;
        }
        operands.push_back(text.substr(0, end));
        text.remove_prefix(std::min(text.size(), end + 1));
        skip_spaces();
    }
}

bool Statement::is(std::initializer_list<std::string_view> mnemonics) const {
    return std::ranges::find(mnemonics, mnemonic) != mnemonics.end();
}

bool Statement::starts_with(std::initializer_list<std::string_view> stems) const {
    return std::ranges::any_of(stems, [&](std::string_view stem) { return mnemonic.starts_with(stem); });
}

Operation x86_64_operation(const Statement& statement, bool has_frame_pointer) {
    Statement plain = statement;
    if (plain.mnemonic.starts_with('v')) plain.mnemonic.remove_prefix(1);
    Operation operation{.flow = x86_flow(statement)};
    add_x86_arithmetic(operation, plain);
    add_x86_memory(operation, plain, has_frame_pointer);
    return operation;
}

Operation aarch64_operation(const Statement& statement, bool has_frame_pointer) {
    Operation operation{.flow = aarch64_flow(statement)};
    if (statement.operands.empty()) return operation;
    add_aarch64_arithmetic(operation, statement);
    if (!statement.starts_with({"ld", "st"})) return operation;

    (statement.mnemonic.starts_with("ld") ? operation.bytes_loaded : operation.bytes_stored) =
        aarch64_transfer_bytes(statement);
    operation.on_stack = std::ranges::any_of(statement.operands, [&](std::string_view operand) {
        return operand.starts_with("[sp") || (has_frame_pointer && operand.starts_with("[x29"));
    });
    return operation;
}

std::vector<ListedInstruction> list_code(Architecture architecture, Bytes code, ElfAddress address) {
    const bool is_aarch64 = architecture == Architecture::aarch64;
    std::vector<ListedInstruction> listed;
    bool has_frame_pointer = false;
    for (const Instruction& instruction : decode_function(architecture, code, value(address))) {
        const AddressRange range = range_from(ElfAddress{instruction.address}, instruction.size);
        const Bytes bytes = code.subspan(instruction.address - value(address), instruction.size);
        const auto decoded = disassemble(architecture, bytes, instruction.address);
        if (!decoded) {
            listed.push_back({range, raw_bytes(bytes)});
            continue;
        }
        has_frame_pointer |= decoded->text == "mov rbp, rsp" || decoded->text == "mov x29, sp";
        const Statement statement{decoded->text};
        Operation operation =
            (is_aarch64 ? aarch64_operation : x86_64_operation)(statement, has_frame_pointer);
        if (instruction.kind == Instruction::Kind::jump) operation.target = ElfAddress{instruction.target};
        listed.push_back(
            {range, decoded->text, operation,
             is_aarch64 ? aarch64_dataflow(statement) : x86_64_dataflow(bytes, instruction.address)});
    }
    return listed;
}

}  // namespace mpiprof
