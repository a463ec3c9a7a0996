#include <algorithm>
#include <array>

#include "resolver/code/operations.hpp"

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

}  // namespace

Operation x86_64_operation(const Statement& statement, bool has_frame_pointer) {
    Statement plain = statement;
    if (plain.mnemonic.starts_with('v')) plain.mnemonic.remove_prefix(1);
    Operation operation{.flow = x86_flow(statement)};
    add_x86_arithmetic(operation, plain);
    add_x86_memory(operation, plain, has_frame_pointer);
    return operation;
}

}  // namespace mpiprof
