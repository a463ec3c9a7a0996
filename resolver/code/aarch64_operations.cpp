#include <algorithm>

#include "resolver/code/operations.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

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

}  // namespace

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

}  // namespace mpiprof
